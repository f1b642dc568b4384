import random

import pytest

from headwater.model.errors import InvalidInputError
from headwater.model.uri import normalise_endpoint, normalise_uri, parse_uri


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("postgresql://DB.Acme.io/Shop.Public.Orders", "postgres://db.acme.io:5432/shop.public.orders"),
        ("postgres://db:5432:shop.public.orders", "postgres://db:5432/shop.public.orders"),
        ('postgres://db/shop.public."Orders"', 'postgres://db:5432/shop.public."Orders"'),
        ('postgres://db/"shop"."public"."orders"', "postgres://db:5432/shop.public.orders"),
        ('postgres://db/shop.public."a.b ""c"""', 'postgres://db:5432/shop.public."a.b ""c"""'),
        ("postgres://db/shop.public.Ärger", "postgres://db:5432/shop.public.Ärger"),
        ("postgres://app@db/shop/", "postgres://db:5432/shop"),
        ("postgres://[::1]/shop", "postgres://[::1]:5432/shop"),
        (" postgres://db/shop\n", "postgres://db:5432/shop"),
        ("mariadb://db/Shop.`Order Lines`", "mysql://db:3306/Shop.`Order Lines`"),
        ("mysql://db:3306:shop.shop.orders", "mysql://db:3306/shop.orders"),
        ("sqlserver://db/Shop.dbo.[Order Lines]", "mssql://db:1433/shop.dbo.[order lines]"),
        ('snowflake://Acme-EU/dw.finance."revenue"', 'snowflake://acme-eu/DW.FINANCE."revenue"'),
        ("bigquery://Acme-DW.Raw.Orders", "bigquery:acme-dw.Raw.Orders"),
        ("kafka://Broker/Orders.v1", "kafka://broker:9092/Orders.v1"),
        ("s3a://bucket/csv/{YYYY}/{MM}/{DD}/a b.csv", "s3://bucket/csv/{YYYY}/{MM}/{DD}/a b.csv"),
        ("abfss://raw@acme.dfs.core.windows.net/a", "abfss://raw@acme.dfs.core.windows.net/a"),
        ("file:/data/a.csv", "file:///data/a.csv"),
        ("dbt:shop.prod.Orders", "dbt:shop.prod.Orders"),
        ('Custom-Tool://Host/ns."name"', "custom-tool://host/ns.name"),
        (
            "protobuf://github.com/acme/shop/order.proto:shop.Order",
            "protobuf://github.com/acme/shop/order.proto:shop.Order",
        ),
    ],
)
def test_spellings_are_normalised(written, normal):
    assert normalise_uri(written) == normal


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("orders", "not a URI"),
        ("postgres:shop.public.orders", "no host"),
        ("postgres:///shop", "no host"),
        ("postgres://db:port/shop", "port must be a number"),
        ("postgres://db:99999/shop", "between 1 and 65535"),
        ("postgres://db/shop/public/orders", "database.schema.table"),
        ("postgres://db/shop..orders", "cannot read the name"),
        ("postgres://db/shop.public.", "cannot read the name"),
        ('postgres://db/shop.public."orders', "cannot read the name"),
        ("postgres://db/shop?sslmode=require", "no query string"),
        ("postgres://db/a.b.c.d", "4 parts"),
        ("jdbc:postgresql://db/shop", "remove 'jdbc:'"),
        ("kafka://broker/a\x00b", "control character"),
        ("kafka://broker/" + "é" * 1100, "longer than 2048 bytes"),
        ("dbt:shop.*", "only lineage"),
    ],
)
def test_bad_uris_are_refused_with_the_cause(written, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        parse_uri(written)


@pytest.mark.parametrize(
    "written",
    [
        "postgres://app:hunter2@db/shop",
        "postgres://:hunter2@db/shop",
        "postgres://app:hun@hunter2@db/shop",
        "redis://app:hunter2/x@cache/0",
        "odbc:pwd=hunter2;dsn=x",
        "https://host/a?sv=1&sig=hunter2",
        "custom://host/a?password=hunter2",
        "https://host/a?x=1&access_token=hunter2",
    ],
)
def test_a_password_is_refused_and_not_repeated(written):
    with pytest.raises(InvalidInputError) as refusal:
        parse_uri(written)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("postgresql://db/Shop.*", "postgres://db:5432/shop.*"),
        ("postgres://db/*", "postgres://db:5432/*"),
        ("snowflake://acme/dw.*", "snowflake://acme/DW.*"),
        ("s3://bucket/raw/*", "s3://bucket/raw/*"),
        ("dbt:*", "dbt:*"),
    ],
)
def test_patterns_are_normalised(written, normal):
    assert normalise_endpoint(written) == normal


@pytest.mark.parametrize("written", ["postgres://db/shop*", "s3://bucket/a.*", "kafka://*", "kafka://broker*"])
def test_a_wildcard_must_be_a_whole_segment(written):
    with pytest.raises(InvalidInputError, match="whole last part"):
        normalise_endpoint(written)


@pytest.mark.parametrize(
    ("uri", "source"),
    [
        ("postgres://db/shop.public.orders", "postgres://db:5432/shop"),
        ("kafka://broker/orders.v1", "kafka://broker:9092"),
        ("s3://bucket/a/b.csv", "s3://bucket"),
        ("dbt:shop.prod.orders", "dbt:shop"),
        ("bigquery:acme.raw.orders", "bigquery:acme"),
        ("urn:thing", "urn:thing"),
    ],
)
def test_a_source_is_made_up_from_the_uri(uri, source):
    assert parse_uri(uri).implied_source() == source


@pytest.mark.parametrize("server", ["postgres://db", "mysql://db", "snowflake://acme"])
def test_any_exact_name_survives_a_round_trip(server):
    chance = random.Random(1)
    for _ in range(1000):
        names = ["".join(chance.choices("aB_-é .\"`[]/:*?@%'\u00a0", k=chance.randint(1, 5))) for _ in range(2)]
        assert parse_uri(str(parse_uri(server).child(*names))).parts == names


def test_normalising_twice_changes_nothing():
    chance = random.Random(2)
    starts = ["postgres://", "mssql://h/", "s3://", "x:", "x://", "bigquery:", "file:", "kafka://h"]
    accepted = 0
    for _ in range(20_000):
        written = chance.choice(starts) + "".join(chance.choices('aaB1."[]/:*@ \u00a0', k=chance.randint(1, 8)))
        try:
            normal = normalise_endpoint(written)
        except InvalidInputError:
            continue
        accepted += 1
        assert normalise_endpoint(normal) == normal, written
    assert accepted > 2000
