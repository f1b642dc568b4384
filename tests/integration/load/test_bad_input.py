"""Input that could not be stored or read back gets a clear error, and control characters reach no terminal."""

import csv
import io
import json

import pytest

from tests.support.catalog import ORDERS, declarer
from tests.support.catalog_state import post_job_result
from tests.support.load.odd_input import CONTROL, nested
from tests.support.manifests import as_yaml, data_asset, lineage_link, source, workspace
from tests.support.server import app_client

REPOSITORY = "https://git.acme.io/a/b"
HALF = "\ud800"
NOT_TEXT = "holds half a surrogate pair or a byte that is not UTF-8, which is no character; remove it"
NOT_A_NUMBER = "JSON has no such number; put it in quotes"
ESC = "\x1b[2J\x9b"


def too_deep(levels):
    return f"values nest deeper than {levels} levels; flatten them"


@pytest.fixture
def client(cli, tmp_path):
    with app_client(f"sqlite:///{tmp_path}/default.db", in_process=True) as client:
        yield client


def post(client, route, body, value="null"):
    """`value` is JSON to put in the place of the text VALUE."""
    content = json.dumps(body).replace('"VALUE"', value)
    return client.post(f"/api/v1/{route}", content=content, headers={"Content-Type": "application/json"})


def refusal(response):
    assert response.status_code == 422, response.text
    return response.json()["detail"]


def registration(workspace="bi", **asset):
    return {"workspace": workspace, "type": "own", "name": "a", "declaration": {"assets": [{"uri": ORDERS} | asset]}}


def every_way_in(**asset):
    """Each route that takes a declaration, with its body, and the path of the asset in that."""
    body = registration(**asset)
    stated = {"declaration": body["declaration"]}
    return [
        ("registrations", body, "declaration"),
        ("registrations/batch", {"registrations": [body]}, "registrations.0.declaration"),
        ("checks", stated | {"replaces": "Registration/bi/own/a"}, "declaration"),
    ]


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        *((json.dumps(nested(depth)), too_deep(16)) for depth in (16, 200, 250)),
        *((number, NOT_A_NUMBER) for number in ("NaN", "-Infinity", "1e999", "-" + "9" * 4300)),
    ],
    ids=lambda text: f"{text[:9]}-{len(text)}",
)
def test_a_property_on_the_asset_of_another(client, cli, value, fault):
    assert post(client, "registrations", registration("shop", description="Ours")).is_success
    before = cli.export()
    for route, body, path in every_way_in(properties={"p": "VALUE"}):
        assert refusal(post(client, route, body, value)) == f"{path}: {ORDERS}: properties: {fault}"
    assert cli.export() == before


@pytest.mark.parametrize("depth", [300, 10_000])
def test_a_property_that_is_too_deep_even_to_be_validated(client, depth):
    for route, body, _ in every_way_in(properties={"p": "VALUE"}):
        detail = refusal(post(client, route, body, "[" * depth + "]" * depth))
        assert "values nest" in detail
        assert len(detail) < 200


def test_facts_have_a_limit_too_and_what_is_within_the_limits_is_stored(client, cli):
    def schemas(depth):
        facts = {"f": nested(depth - 1)}
        return {
            "schema.facts": {"facts": facts},
            "schema.columns[a].facts": {"columns": [{"name": "a", "facts": facts}]},
        }

    for place, schema in schemas(33).items():
        assert refusal(post(client, "registrations", registration(schema=schema))).endswith(f"{place}: {too_deep(32)}")
        synced = {"workspace": "bi", "assets": [{"uri": ORDERS, "type": "Dataset", "schema": schema}]}
        assert too_deep(32) in post(client, "assets/sync", synced).json()["detail"]
    properties = {"p": nested(15), "n": 1 - 10**4000}
    body = registration(properties=properties, schema=schemas(32)["schema.facts"])
    assert post(client, "registrations", body).is_success
    shown = cli.json("show", ORDERS)
    assert (shown["properties"], shown["schema"]["facts"]) == (properties, {"f": nested(31)})


def test_the_result_of_a_job_has_the_same_limits(catalog):
    assets = [{"uri": ORDERS, "properties": {"p": nested(200)}}]
    with pytest.raises(ValueError, match=too_deep(16)):
        post_job_result(catalog, declarer("orders"), declaration={"assets": assets})


def test_the_deepest_avro_schema_is_within_the_limit(cli, tmp_path):
    type_ = {"type": "int", "logicalType": "date"}
    for _ in range(24):
        type_ = {"type": "array", "items": type_}
    file = tmp_path / "a.avsc"
    file.write_text(json.dumps({"type": "record", "name": "A", "fields": [{"name": "a", "type": type_}]}))
    cli.ok("register", "avro", "--files", file, "--workspace", "bi", "--repository", REPOSITORY)
    assert len(cli.uris()) == 1


@pytest.mark.parametrize(("depth", "fault"), [(20, f"spec.properties: {too_deep(16)}"), (300, too_deep(64))])
def test_a_deep_manifest_gets_one_message_from_a_file_and_as_json(client, cli, depth, fault):
    manifest, value = data_asset(properties={"p": "VALUE"}), "[" * depth + "]" * depth
    assert refusal(post(client, "apply", {"manifests": [manifest]}, value)) == f"manifests[0]: {fault}"
    result = cli("validate", "-f", "-", stdin=as_yaml(manifest).replace("VALUE", value))
    assert result.code == 1
    assert f": {fault}" in result.out + result.err


@pytest.mark.parametrize(
    ("asset", "place"),
    [
        ({"description": f"a{HALF}"}, "description"),
        ({"schema": {"columns": [{"name": "a", "tags": ["b", "\udfff"]}]}}, "schema.columns.0.tags.1"),
        ({"properties": {"a": {HALF: 1}}}, r"properties.a.\ud800"),
        ({"description": "a" * 100_000, "owners": [HALF]}, "owners.0"),
    ],
    ids=["text", "column", "key", "large"],
)
def test_half_a_surrogate_pair_in_a_declaration(client, asset, place):
    for route, body, path in every_way_in(**asset):
        assert refusal(post(client, route, body)) == f"{path}.assets.0.{place}: {NOT_TEXT}"


@pytest.mark.parametrize(
    ("route", "body", "place"),
    [
        ("apply", {"manifests": [data_asset(properties={"a": HALF})]}, "manifests.0.spec.properties.a"),
        ("plan", {"manifests": [workspace(description=HALF)]}, "manifests.0.spec.description"),
        ("retractions", {"declarer": HALF}, "declarer"),
        ("tokens", {"name": HALF}, "name"),
    ],
)
def test_half_a_surrogate_pair_in_any_other_body(client, route, body, place):
    assert refusal(post(client, route, body)) == f"{place}: {NOT_TEXT}"


def test_half_a_surrogate_pair_among_the_facts_of_a_sync(client):
    asset = {"uri": ORDERS, "type": "Dataset", "schema": {"facts": {"a": HALF}}}
    response = post(client, "assets/sync", {"workspace": "bi", "assets": [asset]})
    assert response.is_client_error
    assert "schema.facts" in response.json()["detail"]


def test_half_a_surrogate_pair_that_an_extractor_finds(cli, tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text('schema_type: dataframe\ncolumns: {a: {dtype: str, checks: {equal_to: "\\ud800"}}}')
    result = cli("register", "pandera", "--files", file, "--uri", "x:a", "--workspace", "bi")
    assert result.code == 1
    assert result.err.endswith(f"assets.0.schema.columns.0.checks.0: {NOT_TEXT}\n")


def test_a_whole_surrogate_pair_is_a_character(client, cli):
    assert post(client, "registrations", registration(description=r"🙂 \ud800")).is_success
    assert cli.json("show", ORDERS)["description"] == r"🙂 \ud800"


@pytest.mark.parametrize("new_catalog_url", ["postgres"], indirect=True)
def test_a_query_with_a_nul_or_with_bytes_that_are_not_utf_8(catalog):
    catalog.describe(declarer("orders"))
    with app_client(catalog.database.url.render_as_string(hide_password=False), in_process=True) as client:
        paths = client.get("/api/v1/openapi.json").json()["paths"]
        asked = 0
        for path, methods in paths.items():
            parameters = [one for one in methods.get("get", {}).get("parameters", []) if one["in"] == "query"]
            needed = {one["name"]: ORDERS if one["name"] == "uri" else "a" for one in parameters if one["required"]}
            for parameter in parameters:
                for text in ("x:%00", "x:%ED%A0%80"):
                    query = "&".join(f"{name}={value}" for name, value in (needed | {parameter["name"]: text}).items())
                    assert client.get(f"{path}?{query}").status_code in (200, 204, 404, 422), (path, query)
                    asked += 1
        assert asked > 100


@pytest.mark.parametrize(
    "arguments",
    [
        ("search", "caf\udce9"),
        ("search", "a", "--tag", "caf\udce9"),
        ("list", "--workspace", "caf\udce9"),
        ("show", "x:caf\udce9"),
        ("impact", "x:a", "--column", "caf\udce9"),
        ("access", "x:a", "--column", "caf\udce9"),
        ("token", "create", "--name", "caf\udce9"),
        ("token", "revoke", "caf\udce9"),
        ("retract", "--declarer", "caf\udce9"),
    ],
    ids=ascii,
)
def test_an_argument_that_is_not_utf_8(cli, arguments):
    result = cli(*arguments)
    assert result.code in (1, 2)
    assert "Error: " in result.err


@pytest.mark.parametrize(
    ("written", "is_text"),
    [
        *((f"{base}{'1' * 5000}", True) for base in ("0x", "-0x", "0o", "0b", "1:", "2025-01-")),
        ("0xde0b295669a9fd93d5", True),
        (f"{'9' * 5000}.5", True),
        ("1e99999", True),
        ("2025-13-45", True),
        *((digits, False) for digits in ("9" * 5000, "-" + "9" * 4300, "0" + "7" * 5000, ".nan", "!!int 0x")),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_number_in_a_manifest_is_text_as_for_kubectl_or_is_refused(cli, written, is_text):
    manifests = as_yaml(workspace(), data_asset(properties={"p": "VALUE"})).replace("VALUE", written)
    result = cli("apply", "-f", "-", stdin=manifests)
    if is_text:
        assert cli.json("show", ORDERS)["properties"] == {"p": written}
    else:
        assert result.code == 1
        assert NOT_A_NUMBER in result.out + result.err


def test_a_protobuf_string_that_is_not_utf_8(cli, tmp_path):
    file = tmp_path / "a.proto"
    file.write_text(r'syntax = "proto2"; message M { optional string a = 1 [default="caf\351", json_name="\351"]; }')
    cli.ok("register", "protobuf", "--files", file, "--workspace", "bi", "--repository", REPOSITORY)
    (column,) = cli.json("show", *cli.uris())["schema"]["columns"]
    assert (column["default"], column["facts"]["jsonName"]) == (r"caf\xe9", r"\xe9")


@pytest.mark.parametrize(
    ("extractor", "name", "content", "fault"),
    [
        ("json-schema", "a.yaml", f"maximum: 0x{'f' * 5000}", "a number has more than 4,000 digits"),
        ("json-schema", "caf\udce9.json", "{}", r"caf\udce9.json: its name is not UTF-8; rename it"),
        ("protobuf", "caf\udce9.proto", "", r"caf\udce9.proto: its name is not UTF-8; rename it"),
    ],
    ids=["number", "json-schema", "protobuf"],
)
def test_a_schema_file_that_could_not_be_stored(cli, tmp_path, extractor, name, content, fault):
    (tmp_path / name).write_text(content)
    result = cli("register", extractor, "--files", tmp_path / name, "--workspace", "bi", "--repository", REPOSITORY)
    assert result.code == 1
    assert fault in result.err


def test_a_date_that_does_not_exist_in_the_settings_of_buf(cli, tmp_path):
    (tmp_path / "buf.yaml").write_text("version: 2025-13-45")
    (tmp_path / "a.proto").write_text('syntax = "proto3"; import "b/b.proto";')
    result = cli("register", "protobuf", "--files", tmp_path, "--workspace", "bi", "--repository", REPOSITORY)
    assert "buf.yaml: not YAML" in result.err


def test_no_command_writes_a_control_character(cli):
    text = f"a{ESC}"
    described = {"displayName": text, "description": text, "owners": [text], "tags": [text]}
    column = {"name": text, "type": text, "description": text, "tags": [text]}
    grants = [{"principal": text, "privileges": ["read"], "columns": [text]}]
    manifests = as_yaml(
        workspace(description=text, owners=[text]),
        source(**described),
        data_asset(**described, subType=text, properties={text: text}, schema={"columns": [column]}, grants=grants),
        lineage_link(ORDERS, "x:b", columns=[{"from": text, "to": text, "transformation": text}]),
    )
    printed = {command: cli.ok(command, "-f", "-", stdin=manifests) for command in ("plan", "apply")}
    questions = [("list",), ("search", "a"), *((name, ORDERS) for name in ("show", "history", "lineage", "impact"))]
    for question in (*questions, ("access", ORDERS)):
        printed |= {(*question, output): cli.ok(*question, "-o", output) for output in ("text", "json")}
    for file_format in ("json", "dot", "gml", "svg", "html"):
        printed[file_format] = cli.ok("export", "--format", file_format, "--detail", "full")
    printed["csv"] = cli.ok("access", ORDERS, "-o", "csv")
    assert [command for command, output in printed.items() if CONTROL.search(output)] == []
    assert next(csv.DictReader(io.StringIO(printed["csv"])))["principal"] == r"a\x1b[2J\x9b"
    assert r'tags="a\x1b[2J\x9b"' in printed["dot"]
