"""The rules for tables, where no server is needed: what passes only for lack of knowledge is unverified."""

import pytest

from headwater.model.bookkeeping import is_bookkeeping
from headwater.model.compatibility.base import Setting
from headwater.model.compatibility.versions import compare_all, not_compared
from headwater.model.declaration import Asset
from headwater.model.uri import parse_uri

URI = "mysql://db:3306/shop.t"
ID = {"name": "id", "type": "int"}


def table(*columns, complete=True, facts=None, **fields):
    schema = {"complete": complete, "columns": columns, "facts": {} if facts is None else {"table": facts}}
    return {URI: Asset(uri=URI, schema=schema, **fields)}


def verdicts(*versions):
    changes = compare_all(*versions)
    return {
        (one.kind, one.column): "breaking" if one.breaking else "unverified" if one.unverified else "passes"
        for one in changes
    }


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (table(ID), table({"name": "id"}), ("type-unknown", "id")),
        (table(ID | {"nullable": False}), table(ID), ("not-null-lifted", "id")),
        (table(ID, {"name": "b"}, complete=False), table(ID, complete=False), ("column-dropped", "b")),
        (table({"name": "a"}, {"name": "a.b"}), table({"name": "a", "cut": "depth"}), ("not-compared", None)),
        (
            table(ID, facts={}, sub_type="Table"),
            table(ID, facts={}, sub_type="ForeignTable"),
            ("definition-changed", None),
        ),
    ],
)
def test_what_is_no_longer_known_is_unverified(before, after, change):
    assert verdicts(before, after) == {change: "unverified"}


def test_what_is_known_only_now_is_no_change():
    assert verdicts(table({"name": "id"}), table(ID | {"nullable": False}, facts={"rowSecurity": "on"})) == {}


def test_a_schema_that_lacks_only_skipped_migrations_is_compared_as_a_whole():
    partial = table(ID, complete=False, facts={}, gaps=["V2.java was skipped."])
    assert verdicts(table(ID, {"name": "b"}, facts={}), partial) == {("column-dropped", "b"): "breaking"}


def test_facts_of_another_shape_count_as_not_recorded():
    assert verdicts(table(ID, facts={"parents": ["no uri"]}), table(ID, facts=["orders"])) == {}


def test_grants_that_can_no_longer_be_read_are_not_compared():
    before = table(ID, facts={}, grants=[{"principal": "ann", "privileges": ["read"]}])
    assert verdicts(before, table(ID, facts={})) == {}
    assert not_compared(before, table(ID, facts={})) == ["The grants on shop.t could not be read this time."]


def test_a_proxys_server_may_have_another_default_collation_than_production():
    def text(collation, character_set):
        column = {"name": "a", "facts": {"stored": {"collation": collation, "characterSet": character_set}}}
        return table(column, facts={"defaultCollation": collation})

    production, proxy, scan = text("utf8mb4_bin", "utf8mb4"), text("latin1_bin", "latin1"), Setting(scanned=[URI])
    assert verdicts(production, proxy, scan, Setting()) == {}
    assert verdicts(production, proxy, scan, scan) == {("type-narrowed", "a"): "breaking"}


def test_a_table_leaves_a_publication_that_both_production_and_the_migrations_have():
    published, other = {"publications": [{"name": "feed"}]}, "mysql://db:3306/shop.u"
    staying = {other: table(ID, facts=published)[URI].model_copy(update={"uri": other})}
    before, after = table(ID, facts=published) | staying, table(ID, facts={}) | staying
    assert verdicts(before, after, Setting(scanned=before), Setting()) == {("capture-broken", None): "passes"}


def test_two_equally_likely_successors_are_no_rename():
    before = table({"name": "name", "type": "text"})
    after = table({"name": "first_name", "type": "text"}, {"name": "last_name", "type": "text"})
    assert [change.renamed_to for change in compare_all(before, after)] == [None] * 3


def test_the_tables_of_migration_tools():
    theirs = ("public.alembic_version", "public.databasechangeloglock", "sqitch.changes", "public.pay_schema_history")
    theirs += ("supabase_migrations.seed_files", "public.__diesel_schema_migrations", "public.goose_db_version")
    names = (*theirs, "public.changes", "public.bird_migrations")
    assert {name for name in names if is_bookkeeping(parse_uri(f"postgres://db/shop.{name}"))} == set(theirs)
    assert not is_bookkeeping(parse_uri("s3://lake/orders"))
