import dagster as dg


@dg.asset
def forecast(): ...


@dg.asset(deps=[forecast])
def purchase_plan(): ...


defs = dg.Definitions(assets=[forecast, purchase_plan])
