import pytest

from headwater.model.compatibility.allowlist import allows, change_id
from headwater.model.responses.check import SchemaChange


def dropped(asset, column):
    return SchemaChange(kind="column-dropped", asset=asset, column=column, message="")


EMAIL = dropped("postgres://db:5432/shop.public.orders", "email")


@pytest.mark.parametrize(
    "written",
    [
        *("column-dropped:public.orders.email", "orders.email", "public.orders.email", "shop.public.orders.email"),
        *("orders", "Orders.Email", "orders.*", "*.email", "ord*", "column-dropped:*", "postgres://db:5432/shop.*"),
        *("postgresql://DB/shop.public.orders", "postgres://db/shop.public.orders.email"),
    ],
)
def test_what_people_would_type(written):
    assert allows(written, EMAIL)


@pytest.mark.parametrize(
    "written",
    [
        "email",
        "order",
        "orders.id",
        "audit.orders",
        "type-changed:public.orders.email",
        "postgres://x/shop.public.orders",
    ],
)
def test_what_means_something_else(written):
    assert not allows(written, EMAIL)


@pytest.mark.parametrize(
    ("change", "typed"),
    [
        (dropped('postgres://db:5432/shop.public."Order Lines"', "a[1]*"), "Order Lines.a[1]*"),
        (dropped("mysql://db:3306/shop.Orders", "Email"), "Orders.EMAIL"),
        (dropped("mssql://db:1433/shop.dbo.orders", "Email"), "dbo.Orders.email"),
    ],
)
def test_an_id_allows_its_own_change_however_odd_the_names(change, typed):
    assert allows(change_id(change, within_database=True), change)
    assert allows(change_id(change, within_database=False), change)
    assert allows(typed, change)
