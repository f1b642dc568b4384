"""What a parsed manifest or a partial catalog file does not tell stays as it was registered."""

import json

import pytest

from tests.support.extractors.dbt import DB, columns_of, extracted, flows, hits, model, source, store, write_project

BUILT = {"raw": "id, email text, note text", "clean": "id, email text", "mart": "id, email text", "other": "note text"}
RAW = "source.shop.raw"


def nodes(*compiled, clean="select {{ keys() }}, email from {{ source('raw', 'raw') }}"):
    """Those that are named have their compiled SQL. Only `mart` can be read without it."""
    models = [
        model("clean", "select id, email from dw.s.raw", raw_code=clean, after=[RAW]),
        model("mart", "select * from dw.s.clean", raw_code="select * from {{ ref('clean') }}", after=["clean"]),
        model("other", "select note from dw.s.raw", raw_code="select {{ var('column') }} from dw.s.raw", after=[RAW]),
    ]
    return [source("raw"), *(one if one["name"] in compiled else one | {"compiled_code": None} for one in models)]


@pytest.fixture
def register(cli, tmp_path):
    def register(*given, verb="register", macro="id", **settings):
        flags = write_project(tmp_path, *given, **settings)
        macros = {"keys": "{{ key() }}", "key": macro}
        listed = {name: {"name": name, "package_name": "shop", "macro_sql": sql} for name, sql in macros.items()}
        manifest = tmp_path / "manifest.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"macros": listed}))
        return cli(verb, *flags, "-o", "json")

    return register


@pytest.fixture
def compiled(cli, register):
    register(*nodes("clean", "mart", "other"), built=BUILT)
    return flows(cli.export())


@pytest.mark.parametrize("selected", [(), ("other",)])
@pytest.mark.parametrize("built", [None, {"other": BUILT["other"]}, {}])
def test_an_unchanged_project_stays_as_it_is(register, compiled, selected, built):
    assert len(compiled) == 5
    for verb in ("register", "register", "check"):
        assert json.loads(register(*nodes(*selected), built=built, verb=verb).out)["changes"] == []


@pytest.mark.parametrize(
    "change", [{"clean": "select {{ keys() }} from {{ source('raw', 'raw') }}"}, {"macro": "note"}]
)
def test_a_changed_model_is_unknown_and_the_others_stay(cli, register, compiled, change):
    for _ in range(2):
        register(*nodes(**{key: sql for key, sql in change.items() if key == "clean"}), macro=change.get("macro", "id"))
        assert flows(cli.export()) == {flow for flow in compiled if "> clean." not in flow}
        assert all(hit.endswith("?") for hit in hits(cli, f"{DB}raw", "email") if not hit.endswith("()"))
        assert "clean?" in hits(cli, f"{DB}raw", "email")
        assert {name: column["type"] for name, column in columns_of(cli, f"{DB}mart").items()} == {
            "id": "int",
            "email": "text",
        }
        assert not cli.json("show", f"{DB}mart")["schema"]["complete"]


def test_an_unchanged_model_follows_its_parents_new_columns(cli, register, compiled):
    raw, clean, *others = nodes("clean")
    clean |= {"raw_code": "select id, note from dw.s.raw", "compiled_code": "select id, note from dw.s.raw"}
    register(raw, clean, *others)
    assert list(columns_of(cli, f"{DB}mart")) == ["id", "note"]
    assert "mart.note" in hits(cli, f"{DB}raw", "note")


def test_a_description_that_is_taken_out_goes(cli, register):
    register(source("raw", columns=[{"name": "id", "description": "The key"}]), built=BUILT)
    register(source("raw"))
    assert [(one["name"], one.get("description")) for one in columns_of(cli, f"{DB}raw").values()] == [
        ("id", None),
        ("email", None),
        ("note", None),
    ]


def test_what_was_registered_without_checksums_stays_as_possible(cli, register, tmp_path):
    stated = extracted(tmp_path, *nodes("clean", "mart", "other"), built=BUILT).declaration.compact_dict()
    for asset in stated["assets"]:
        asset["properties"].pop("dbt.checksum")
        asset["properties"].pop("dbt.columnsFrom", None)
    store(stated)
    before = flows(cli.export())
    for _ in range(2):
        register(*nodes())
        assert flows(cli.export()) == before
        assert "clean.email?" in hits(cli, f"{DB}raw", "email")
        assert list(columns_of(cli, f"{DB}raw")) == ["id", "email", "note"]
    register(*nodes("clean", "mart", "other"))
    assert "clean.email" in hits(cli, f"{DB}raw", "email")
    assert len(cli.json("show", f"{DB}clean")["declarers"]) == 1


def test_an_empty_manifest_erases_nothing(cli, register, compiled):
    held = register()
    assert (held.code, "only 0 of the 7 assets" in held.err) == (1, True)
    assert flows(cli.export()) == compiled


def test_another_project_of_the_same_name_stays_apart(cli, compiled, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    cli.ok("register", *write_project(tmp_path / "elsewhere", model("leads", "select 1 as id")))
    assert flows(cli.export()) == compiled
    assert f"{DB}leads" in cli.uris()
