import json
import socket
from pathlib import Path

import pytest
from jsonschema.validators import validator_for
from referencing import Registry, Resource

from tests.support.extractors.json_schemas import DRAFT7, INTEGER, STRING, record

REPOSITORY = ("--repository", "git@github.com:acme/shop.git")
SHOP = "json-schema://github.com/acme/shop"
ORDER = f"{SHOP}/events/order.schema.json:order"


def write(path, schema):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(schema))


def order(*required, **more):
    return record("id", *required, id=STRING, total={"$ref": "../common.yaml#/$defs/Money"}, **more)


def columns(cli, uri):
    return {column["name"]: column for column in cli.json("show", uri)["schema"]["columns"]}


@pytest.fixture(autouse=True)
def _shop(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    Path("common.yaml").write_text("$defs:\n  Money: {type: object, properties: {cents: {type: integer}}}\n  Id: {}\n")
    write("events/order.schema.json", order() | {"title": "An order"})


@pytest.fixture
def run(cli):
    return lambda verb, *more: cli(verb, "json-schema", *REPOSITORY, "--files", *more)


def test_a_folder_registers_and_a_file_of_definitions_gives_one_asset_each(cli, run):
    write("events/example.json", {"type": "order", "items": []})
    assert "no JSON Schema: events/example.json" in run("register", ".").err
    assert cli.uris() == [f"{SHOP}/common.yaml:Id", f"{SHOP}/common.yaml:Money", ORDER]
    assert cli.json("show", ORDER)["displayName"] == "An order"
    history = cli.json("history", ORDER)
    assert run("register", "events/order.schema.json", "common.yaml").code == 0
    assert cli.json("history", ORDER) == history


def test_a_file_that_is_no_schema_any_more_loses_its_assets_only_by_force(cli, run):
    run("register", ".")
    Path("common.yaml").write_text("# Moved.\n")
    assert f"asset-dropped:{SHOP}/common.yaml:Id" in run("check", ".").out
    assert (run("register", ".").code, len(cli.uris())) == (1, 3)
    run("register", ".", "--force")
    assert cli.uris() == [ORDER]


def test_a_definitions_name_is_escaped_as_in_a_reference(cli, run):
    write("types.json", {"definitions": {"List<a:b@c>": {}, "*": {}}})
    run("register", "types.json")
    assert cli.uris() == [f"{SHOP}/types.json:%2A", f"{SHOP}/types.json:List%3Ca%3Ab%40c%3E"]


def test_a_file_beside_it_is_read_but_not_registered(cli, run):
    run("register", "events")
    assert cli.uris() == [ORDER]
    assert list(columns(cli, ORDER)) == ["id", "total", "total.cents"]


def test_a_reference_never_leaves_the_checkout(cli, run, tmp_path):
    write(tmp_path / "outside.json", record(secret=STRING))
    Path("events/link.json").symlink_to(tmp_path / "outside.json")
    with socket.create_server(("127.0.0.1", 0)) as server:
        ways = ["../../outside.json", "%2e%2e/%2e%2e/outside.json", "link.json", f"{tmp_path}/outside.json"]
        ways += [(tmp_path / "outside.json").as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/a.json"]
        write("events/order.schema.json", record(**{f"f{at}": {"$ref": way} for at, way in enumerate(ways)}))
        assert "unresolved" in run("register", "events/order.schema.json").err
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [column["cut"] for column in columns(cli, ORDER).values()] == ["unresolved"] * len(ways)


def test_fields_that_the_draft_ignores_get_a_note(run):
    write("old.json", {"$schema": DRAFT7, "$ref": "common.yaml#/$defs/Money", "properties": {"vat": INTEGER}})
    assert "beside a $ref" in run("register", "old.json").err


def test_a_dry_run_manifests_and_a_bad_file_store_nothing(cli, run):
    assert run("register", ".", "--dry-run").code == 0
    manifests = run("register", ".", "-o", "yaml").out
    assert "total.cents" in manifests
    assert "jsonShapes" not in manifests
    cli.ok(
        "validate",
        "-f",
        "-",
        stdin="apiVersion: headwater.dev/v1alpha1\nkind: Workspace\nmetadata: {name: default}\n---\n" + manifests,
    )
    Path("events/bad.json").write_text('{\n"type" 1}')
    failed = run("register", ".")
    assert failed.code == 1
    assert "events/bad.json:2: not JSON" in failed.err
    assert cli.uris() == []


@pytest.mark.parametrize("more", [{}, {"allOf": [{"$ref": "https://acme.io/envelope.json"}]}])
def test_a_check_fails_on_what_breaks_and_a_new_title_or_id_keeps_the_asset(run, more):
    write("events/order.schema.json", order() | more)
    run("register", "events")
    write("events/order.schema.json", order(note=STRING) | {"title": "Purchase", "$id": "order-2.json"} | more)
    assert run("check", "events").code == 0
    write("events/order.schema.json", order("total") | more)
    failed = run("check", "events", "-o", "json")
    changes = [(change["kind"], change["asset"], change["column"]) for change in json.loads(failed.out)["changes"]]
    assert failed.code == 1
    assert changes == [("required-added", ORDER, "total")]


def paths(schema, resolver, times, within="", above=()):
    """Every field's path, by the references as the validator's own library resolves them."""
    if not isinstance(schema, dict) or sum(schema is outer for outer in above) == times:
        return
    above = (*above, schema)
    if "$ref" in schema:
        target = resolver.lookup(schema["$ref"])
        yield from paths(target.contents, target.resolver, times, within, above)
    for branch in (member for keyword in ("allOf", "anyOf", "oneOf") for member in schema.get(keyword, ())):
        yield from paths(branch, resolver, times, within, above)
    for name, field in schema.get("properties", {}).items():
        yield (path := f"{within}.{name}".removeprefix("."))
        yield from paths(field, resolver, times, path, above)
    yield from paths(schema.get("items"), resolver, times, within + "[]", above)
    yield from paths(schema.get("additionalProperties"), resolver, times, within + "{}", above)


def test_public_schemas_have_the_fields_that_the_library_finds(cli, run, public_data, monkeypatch):
    monkeypatch.chdir(public_data / "jsonschema")
    schemas = {path: json.loads(path.read_text()) for path in Path().rglob("*.json")}
    registry = [Resource.from_contents(schema) for schema in schemas.values() if "$id" in schema] @ Registry()
    result = run("register", ".")
    assert result.code == 0
    assert result.err == ""
    stored = {asset["uri"]: asset["schema"]["columns"] for asset in cli.export()["assets"]}
    assert len(stored) == len(schemas) > 0
    for path, schema in schemas.items():
        found = stored[f"{SHOP}/{path}:{path.stem}"]
        resolver = registry.resolver_with_root(Resource.from_contents(schema))
        # Where a union mixes a recursive branch with others, the branch is listed once more.
        once, twice = (set(paths(schema, resolver, times)) for times in (1, 2))
        assert once <= {column["name"] for column in found} <= twice, path
        validator = validator_for(schema)(schema, registry=registry)
        missing = {error.message.split("'")[1] for error in validator.iter_errors({}) if error.validator == "required"}
        if "oneOf" not in schema:
            assert {
                column["name"] for column in found if column["required"] and "." not in column["name"]
            } == missing, path
