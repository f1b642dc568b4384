"""Work whose cost must not outgrow its input. The benchmark times it, and the tests count its steps.

A case fills an empty catalog to a size, and returns the work to measure there.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from headwater.catalog.db.engine import Database
from headwater.catalog.declarers import declarers_named
from headwater.catalog.feed import changes_since
from headwater.catalog.history import history_of
from headwater.catalog.lineage.assets import describe_asset
from headwater.catalog.write.replace import Write, replace_declarations, retraction
from headwater.model.declaration import Declaration
from headwater.model.declarer import OPENLINEAGE, Declarer, Origin
from headwater.model.uri import parse_uri

SHOP = "postgres://db:5432/shop"
HUB = f"{SHOP}.public.orders"

Work = Callable[[], object]
Case = Callable[[Database, int], Work]


def _store(database: Database, *writes: Write) -> None:
    database.write(functools.partial(replace_declarations, writes=writes))


def _storing(database: Database, *writes: Write) -> Work:
    return functools.partial(_store, database, *writes)


def _asking(database: Database, question: Callable[..., object], *arguments: object, **options: object) -> Work:
    def ask() -> object:
        with database.reading() as connection:
            return question(connection, *arguments, **options)

    return ask


def _object(kind: str, name: str, origin: Origin = "declared", *, annotates: bool = False, **stated: Any) -> Write:
    place: dict[str, Any] = {"cluster": "prod", "namespace": "shop", "workspace": "shop/shop"}
    return Write(Declarer(kind=kind, name=name, origin=origin, annotates=annotates, **place), Declaration(**stated))


def _table(uri: str, columns: Iterable[str], column_type: str = "int", *, complete: bool = False) -> dict[str, Any]:
    return {
        "uri": uri,
        "schema": {"complete": complete, "columns": [{"name": c, "type": column_type} for c in columns]},
    }


def _migrations(*tables: dict[str, Any], name: str = "db") -> Write:
    return _object("DatabaseProxy", name, "derived", assets=tables, selections=[{"production": SHOP}])


def _job(number: int, column_type: str = "int", **hub: Any) -> Write:
    """It fills a copy of the hub, so it shares two assets and an edge with all the others."""
    job, copy = f"job:etl/run-{number:06}", f"{SHOP}.public.copy"
    assets = [_table(HUB, ["id", "total"], column_type) | hub, {"uri": copy}, {"uri": job, "type": "Pipeline"}]
    mapped = {"from": HUB, "to": copy, "columns": [{"from": "id", "to": "id"}]}
    edges = [{"from": HUB, "to": job}, {"from": job, "to": copy}, mapped]
    declarer = Declarer(kind=OPENLINEAGE, name=job, workspace="etl", origin="observed")
    return Write(declarer, Declaration.model_validate({"assets": assets, "edges": edges}))


def _annotator(number: int, tag: str = "first") -> Write:
    notes = {"uri": HUB, "tags": [f"{tag}-{number}"], "schema": {"columns": [{"name": "id", "tags": [tag]}]}}
    return _object("DataAsset", f"notes-{number}", annotates=True, assets=[notes])


def _link(name: str, source: str, target: str, columns: Iterable[str] = ()) -> Write:
    mappings = [{"from": column, "to": column} for column in columns]
    return _object("LineageLink", name, edges=[{"from": source, "to": target, "columns": mappings}])


def _hub_of_jobs(database: Database, size: int) -> None:
    """The jobs disagree with the migrations, so that each has drift too."""
    _store(database, _migrations(_table(HUB, ["id", "total"], "text", complete=True)), *map(_job, range(size)))


def _annotated_table(database: Database, size: int) -> None:
    _store(database, _migrations(_table(HUB, ["id"], complete=True)), *map(_annotator, range(size)))


def _long_history(database: Database, size: int) -> None:
    scans = (_object("Scan", "db", "observed", assets=[{"uri": HUB, "properties": {"rows": n}}]) for n in range(size))
    _store(database, *scans)


# These cost the same at any size.


def a_new_job_among_jobs(database: Database, size: int) -> Work:
    _hub_of_jobs(database, size)
    return _storing(database, _job(size))


def the_first_of_the_jobs_changes(database: Database, size: int) -> Work:
    _hub_of_jobs(database, size)
    return _storing(database, _job(0, "bigint"))


def the_last_of_the_jobs_goes(database: Database, size: int) -> Work:
    _hub_of_jobs(database, size)
    return _storing(database, retraction(_job(size - 1).declarer))


def a_new_job_among_jobs_that_write_a_symlinked_table(database: Database, size: int) -> Work:
    def writer(number: int) -> Write:
        declarer, path = _job(number).declarer, "s3://lake/orders"
        edges = [{"from": declarer.name, "to": HUB}, {"from": HUB, "to": path}]
        stated = {"assets": [{"uri": HUB, "symlinks": [path]}], "edges": edges}
        return Write(declarer, Declaration.model_validate(stated))

    _store(database, writer(0))
    _store(database, *map(writer, range(1, size)))
    return _storing(database, writer(size))


def a_tag_among_jobs(database: Database, size: int) -> Work:
    _hub_of_jobs(database, size)
    first, second = (
        _object("DataAsset", "notes", annotates=True, assets=[{"uri": HUB, "tags": [tag]}]) for tag in "ab"
    )
    _store(database, first)
    return _storing(database, second)


def a_link_among_links_into_a_placeholder(database: Database, size: int) -> Work:
    _store(database, *(_link(f"link-{number}", f"x:source{number}", HUB) for number in range(size)))
    return _storing(database, _link("new", "x:new", HUB))


def a_page_of_a_long_history(database: Database, size: int) -> Work:
    _long_history(database, size)
    return _asking(database, history_of, parse_uri(HUB), before=size * 3 // 4, limit=4)


def a_link_from_a_table_with_a_long_history(database: Database, size: int) -> Work:
    _long_history(database, size)
    return _storing(database, _link("new", HUB, "x:report"))


def a_link_among_sources_with_aliases(database: Database, size: int) -> Work:
    sources = ({"uri": f"postgres://db{n}/shop", "aliases": [f"postgres://replica{n}/shop"]} for n in range(size))
    _store(database, *(_object("Source", f"db{number}", sources=[source]) for number, source in enumerate(sources)))
    return _storing(database, _link("new", "postgres://replica7/shop.public.orders", "x:report"))


def a_checks_baseline_among_declarers(database: Database, size: int) -> Work:
    _store(database, *(_object("DataAsset", f"a{n}", assets=[{"uri": f"x:a{n}"}]) for n in range(size)))
    return _asking(database, declarers_named, ["DataAsset/shop/a7"])


def a_migration_among_other_services_manifests(database: Database, size: int) -> Work:
    def service(name: str, *columns: str) -> Write:
        assets, part = [_table(f"{SHOP}.{name}.t", columns, complete=True)], {"production": SHOP, "schemas": [name]}
        return _object("DatabaseProxy", name, "derived", assets=assets, selections=[part])

    _store(database, service("mine", "id"), service("theirs", "id"))
    _store(database, *(_link(f"link-{n}", f"{SHOP}.theirs.t", f"x:report{n}", ["id"]) for n in range(size)))
    return _storing(database, service("mine", "id", "total"))


# These cost no more than their size.


def jobs_in_one_request(database: Database, size: int) -> Work:
    return functools.partial(_hub_of_jobs, database, size)


def jobs_retracted_together(database: Database, size: int) -> Work:
    _hub_of_jobs(database, size)
    return _storing(database, *(retraction(_job(number).declarer) for number in range(size)))


def showing_a_hub_of_jobs(database: Database, size: int) -> Work:
    _hub_of_jobs(database, size)
    return _asking(database, describe_asset, parse_uri(HUB))


def an_edit_among_annotators(database: Database, size: int) -> Work:
    """With the writes that the operator then repeats."""
    _annotated_table(database, size)
    with database.reading() as connection:
        seen = changes_since(connection, None).latest

    def edit() -> None:
        _store(database, _annotator(0, "second"))
        with database.reading() as connection:
            affected = changes_since(connection, seen).affected_declarers
        for declarer in affected:
            _store(database, Write(declarer, None))

    return edit


def a_resync_of_annotators(database: Database, size: int) -> Work:
    _annotated_table(database, size)
    return _storing(database, *map(_annotator, range(size)))


def a_wide_manifest_that_drifts(database: Database, size: int) -> Work:
    _store(database, _migrations(_table(HUB, (f"column_{n}" for n in range(size)), complete=True)))
    write = _object("DataAsset", "wide", assets=[_table(HUB, (f"colunm_{n}" for n in range(size)))])
    return lambda: database.write(functools.partial(replace_declarations, writes=[write]))[0].warning


def a_wide_link_whose_columns_are_renamed(database: Database, size: int) -> Work:
    old, new = ([f"{stem}_{number}" for number in range(size)] for stem in ("column", "field"))
    _store(database, _migrations(_table(HUB, old, complete=True)), _link("wide", HUB, "x:report", old))
    return _storing(database, _migrations(_table(HUB, new, complete=True)))


def linked_tables_that_are_all_renamed(database: Database, size: int) -> Work:
    def tables(schema: str) -> Write:
        own = (_table(f"{SHOP}.{schema}.t{n}", ["id", f"a{n}", f"b{n}"], complete=True) for n in range(size))
        return _migrations(*own)

    _store(database, tables("old"), *(_link(f"link-{n}", f"{SHOP}.old.t{n}", "x:report") for n in range(size)))
    return _storing(database, tables("new"))


CONSTANT: list[Case] = [
    a_new_job_among_jobs,
    the_first_of_the_jobs_changes,
    the_last_of_the_jobs_goes,
    a_new_job_among_jobs_that_write_a_symlinked_table,
    a_tag_among_jobs,
    a_link_among_links_into_a_placeholder,
    a_page_of_a_long_history,
    a_link_from_a_table_with_a_long_history,
    a_link_among_sources_with_aliases,
    a_checks_baseline_among_declarers,
    a_migration_among_other_services_manifests,
]
LINEAR: list[Case] = [
    jobs_in_one_request,
    jobs_retracted_together,
    showing_a_hub_of_jobs,
    an_edit_among_annotators,
    a_resync_of_annotators,
    a_wide_manifest_that_drifts,
    a_wide_link_whose_columns_are_renamed,
    linked_tables_that_are_all_renamed,
]
