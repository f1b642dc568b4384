import re
from collections import Counter

import pytest
import sqlglot

from headwater.drawing.icons import icon
from headwater.model.platforms import PLATFORMS, dialect_of, platform_of
from headwater.model.uri import parse_uri

DIALECTS = [platform.dialect for platform in PLATFORMS if platform.dialect]


@pytest.mark.parametrize(
    "names",
    [
        [name for platform in PLATFORMS for name in (platform.scheme, *platform.aliases)],
        [name for dialect in DIALECTS for name in (dialect.name, *dialect.variants)],
        [name for platform in PLATFORMS for name in platform.dbt_adapters],
    ],
    ids=["scheme", "dialect", "dbt adapter"],
)
def test_no_name_is_claimed_twice(names):
    assert names
    assert [name for name, count in Counter(names).items() if count > 1] == []


@pytest.mark.parametrize("platform", PLATFORMS, ids=lambda platform: platform.scheme)
def test_a_record_is_whole(platform):
    for name in (platform.scheme, *platform.aliases):
        assert parse_uri(f"{name}://host").platform is platform
    assert 0 <= platform.port < 65536
    if platform.icon:
        assert re.fullmatch("#[0-9a-f]{6}", platform.icon.colour)
        assert platform.icon.colour in icon(platform.scheme)
    if engine := platform.engine:
        assert platform.icon
        assert platform.stores_tables
        assert not platform.names_are_paths
        assert engine.levels[-1] == "table"
        assert len(engine.quotes) == 2
    if platform.default_schema:
        assert platform.has_schemas
    if platform.dbt_adapters:
        assert platform.dialect


@pytest.mark.parametrize("engine", ["postgres", "mysql", "mariadb", "mssql"])
@pytest.mark.parametrize("fact", ["port", "engine", "dialect", "superuser", "maintenance_database"])
def test_a_database_that_can_be_scanned_says_how_to_connect(engine, fact):
    assert getattr(platform_of(engine), fact)


@pytest.mark.parametrize("dialect", [d for d in DIALECTS if d.name != "flink"], ids=lambda dialect: dialect.name)
def test_sqlglot_knows_each_dialect(dialect):
    for name in (dialect.name, *dialect.variants):
        assert sqlglot.Dialect.get_or_raise(name)
        assert dialect_of(name) is dialect


def test_an_unknown_scheme_gets_the_defaults():
    assert platform_of("acme").scheme == "acme"
    assert platform_of("acme").engine is None
