from tests.support.manifests import data_asset, lineage_link, source, with_metadata, workspace

PAYROLL = "postgres://hr.test:5432/hr.public.payroll"
OLD_PAYROLL = "postgres://hr.test:5432/hr.public.wages"
CONTRACTS = "postgres://hr.test:5432/hr.public.contracts"
COSTS = "bigquery:dw.finance.costs"
BOARD = "metabase://bi.test/board"
HUB = "kafka://broker.test:9092/clicks"

HOSTILE = "\"'><img src=/pwned onerror=alert(1)><script>alert(2)</script>{{7*7}}"
HOSTILE_URI = "x://evil.test/<img src=x onerror=alert(3)>&a=\"b'#c"
HOSTILE_MARKDOWN = f"""**bold** {HOSTILE}

[script](javascript:alert(4)) [data](data:text/html,x) [away](//other.test) ![tracker](https://other.test/t.png)

| a |
|--:|
| 1 |
"""

EXTRA_MANIFESTS = [
    workspace(repository="git@git.test:acme/data.git", description=HOSTILE, owners=[HOSTILE]),
    source("evil", "x://evil.test", displayName=HOSTILE, description=HOSTILE_MARKDOWN, tags=[HOSTILE]),
    data_asset("contracts", CONTRACTS, schema={"columns": [{"name": "annual_pay", "tags": ["secret"]}]}),
    with_metadata(
        data_asset(
            "payroll",
            PAYROLL,
            previousUris=[OLD_PAYROLL],
            deprecated="Use the ledger.",
            schema={"columns": [{"name": "id", "type": "int"}, {"name": "salary", "type": "numeric"}]},
            grants=[
                {"principal": "auditor", "privileges": ["read"]},
                {"principal": "intern", "privileges": ["read"], "columns": ["id"]},
                {"principal": "clerk", "privileges": ["update"]},
            ],
        ),
        annotations={"headwater.dev/git-file": "hr/pay roll.yaml"},
    ),
    data_asset("costs", COSTS, owners=["finance@acme.io"]),
    data_asset("board", BOARD, type="Dashboard", owners=["board@acme.io"]),
    lineage_link(CONTRACTS, PAYROLL, "a", columns=[{"from": "annual_pay", "to": "salary", "transformation": "/ 12"}]),
    lineage_link(PAYROLL, COSTS, "b", columns=[{"from": "salary", "to": "staff"}]),
    lineage_link(COSTS, BOARD, "c"),
    data_asset("hub", HUB, lineage={"downstream": [f"s3://lake.test/copy{number:02}" for number in range(30)]}),
    data_asset("typo", "x:reader", lineage={"upstream": ["bigquery:dw.finance.cost"]}),
    data_asset(
        "hostile",
        HOSTILE_URI,
        displayName=HOSTILE,
        subType=HOSTILE,
        description=HOSTILE_MARKDOWN,
        deprecated=HOSTILE,
        owners=[HOSTILE],
        tags=[HOSTILE],
        terms=[HOSTILE],
        properties={HOSTILE: HOSTILE},
        links=[{"name": HOSTILE, "url": "javascript://x/%0aalert(5)"}],
        schema={"columns": [{"name": HOSTILE, "type": HOSTILE, "description": HOSTILE, "checks": [HOSTILE]}]},
        grants=[{"principal": HOSTILE, "privileges": ["read"]}],
    ),
    lineage_link(
        HOSTILE_URI, f"{HOSTILE_URI}2", "d", columns=[{"from": HOSTILE, "to": "b", "transformation": HOSTILE}]
    ),
]
