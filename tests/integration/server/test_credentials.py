"""No credential reaches the catalog, in any field and by any route. Nor does a literal of SQL that ran."""

import contextlib
import json
import sqlite3

import pytest

from tests.support.catalog import ORDERS, declarer, store_unmasked
from tests.support.catalog_state import finish_job, post_job_result, report_not_ready, reported_message
from tests.support.extractors.openlineage import JOB, dataset, event, send
from tests.support.manifests import data_asset, lineage_link, source, workspace
from tests.support.server import app_client

SECRETS = ["password=hunter2", "Password=hunter2;Server=h", "jdbc:oracle:thin:u/hunter2@db", "postgres://u:hunter2@h"]
PROPERTIES = {"password": "hunter2", "db": [{"dsn": "Password=hunter2;Server=h"}], "password_policy": "strict"}


def described(text):
    return {"displayName": text, "description": text, "owners": [text], "tags": [text]}


def asset_fields(text):
    column = dict.fromkeys(["name", "type", "default", "generated", "description"], text)
    column |= {"tags": [text], "checks": [text], "facts": {"a": [text]}}
    return described(text) | {
        **dict.fromkeys(["subType", "definition", "deprecated"], text),
        "terms": [text],
        "links": [{"name": text, "url": "https://bi/a#Password=hunter2"}],
        "properties": PROPERTIES,
        "schema": {"columns": [column, {"name": "password", "default": "'hunter2'"}], "checks": [text]},
        "grants": [{"principal": text, "privileges": ["read"], "columns": [text]}],
    }


@pytest.fixture
def file(tmp_path):
    return tmp_path / "catalog.db"


@pytest.fixture
def post(file):
    with app_client(f"sqlite:///{file}", in_process=True) as client:

        def post(path, body):
            response = client.post(f"/api/v1{path}", json=body)
            assert response.is_success, response.text
            assert "hunter2" not in response.text
            return response.json()

        yield post


def all_text(catalog):
    """Printing a row would shorten its long values."""
    return "\n".join(str(value) for rows in catalog.rows().values() for row in rows for value in row)


def stored(file):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return "\n".join(database.iterdump())


@pytest.mark.parametrize("text", SECRETS)
def test_manifests(apply, cli, file, text):
    manifests = [
        workspace(description=text, owners=[text]),
        source(**described(text)),
        data_asset(**asset_fields(text)),
        lineage_link(ORDERS, "bi://x/password=hunter2", columns=[{"from": text, "to": text, "transformation": text}]),
    ]
    manifests[2]["metadata"]["annotations"] = {"headwater.dev/git-file": text}
    flags = ["--catalog", f"sqlite:///{file}"]
    applied = apply(*manifests, flags=flags)
    assert applied.code == 0, applied
    assert "hunter2" not in applied.out + stored(file)
    assert cli.json("show", ORDERS, *flags)["tags"] == [text.replace("hunter2", "***")]
    assert json.loads(apply(*manifests, flags=[*flags, "-o", "json"]).out)["changes"] == []


@pytest.mark.parametrize("text", SECRETS)
def test_a_registration_and_its_check(post, file, text):
    mapping = {"from": text, "to": text, "transformation": text}
    asset = asset_fields(text) | {"uri": ORDERS, "symlinks": ["s3://lake/password=hunter2/orders"]}
    asset["schema"]["complete"] = True
    declaration = {
        "assets": [asset | {"security": {"runsAs": text}}],
        "edges": [{"from": ORDERS, "to": "x:b", "columns": [mapping], "untracedColumns": [text]}],
        "roleSets": [{"uri": "postgres://db", "roles": [{"name": text, "members": [{"name": text}]}]}],
    }
    body = {"workspace": "pwd=hunter2", "type": "own", "name": "Password=hunter2;Server=h", "declaration": declaration}
    (outcome,) = post("/registrations", body)["outcomes"]
    assert "hunter2" not in stored(file)
    assert post("/registrations", body)["changes"] == []
    report = post("/checks", {"declaration": declaration, "replaces": outcome["declarer"]})
    assert (report["baseline"], report["changes"]) == ([outcome["declarer"]], [])
    assert post("/retractions", {"declarer": outcome["declarer"]})["changes"]


def test_a_sync_and_a_token(post, file):
    text = SECRETS[1]
    value = {"type": "STRING", "customMetadataName": "password", "stringValue": "hunter2"}
    asset = {"uri": ORDERS, "type": "Dataset", "name": text, "tags": [{"name": text}], "customMetadataValues": [value]}
    body = {"workspace": "bi", "assets": [asset, {"uri": "x:a/password=hunter2", "type": "Dataset"}]}
    post("/assets/sync", body)
    assert [synced["change"]["type"] for synced in post("/assets/sync", body)["changes"]] == ["None", "None"]
    post("/tokens", {"name": text})
    assert "hunter2" not in stored(file)


def test_events_keep_their_lineage_and_none_of_their_values(catalog):
    sql = "select pgp_sym_decrypt(iban, 'hunter2') as iban from pay where email = 'ann@example.com' -- by Ann Lee"
    how = {"type": "DIRECT", "subtype": "TRANSFORMATION", "description": "concat(iban, 'Ann Lee')"}
    name = "pay/email=ann%40example.com"
    field = {"namespace": "s3://lake", "name": name, "field": "iban", "transformations": [how]}
    output = dataset(
        "out",
        columnLineage={"fields": {"iban": {"inputFields": [field]}}},
        schema={"fields": [{"name": "iban", "description": SECRETS[1]}]},
        tags={"tags": [{"key": "dsn", "value": SECRETS[2]}, {"key": "clientSecret", "value": "hunter2"}]},
        ownership={"owners": [{"name": SECRETS[0]}]},
        dataQualityMetrics={"columnMetrics": {"iban": {"max": "Ann Lee"}}},
    )
    send(catalog, event(inputs=[name], outputs=[output], sql={"query": sql}))
    assert [value for value in ("hunter2", "example.com", "Ann Lee") if value in all_text(catalog)] == []
    assert (
        catalog.show(JOB).definition
        == "select pgp_sym_decrypt(iban, '***') as iban from pay where email = '***' -- ***"
    )
    (edge,) = (edge for edge in catalog.export().edges if edge.columns)
    assert (edge.from_, edge.to) == ("s3://lake/pay/email={email}", "s3://lake/out")
    assert edge.columns[0].transformation == "transformation: concat(iban, '***')"


def test_names_in_events_lose_their_values_and_stay_apart(catalog):
    columns = ["(name = 'Ann Lee')", "(name = Bob Lee)", "ann@example.com"]
    query = dataset("(select * from users where name = 'Ann Lee') t", "postgres://db:5432")
    paths = ["users/48213777/a", "t/name=Ann Lee/dob=1984-03-07"]
    kept = ["trades/token=ETH/x", "trades/token=BTC/x", "t/account=prod", "t/account=dev", "reports/rev@prod.daily"]
    fields = {name: [{"namespace": "s3://lake", "name": kept[0], "field": name}] for name in columns}
    out = dataset("out", schema={"fields": [{"name": name} for name in columns]}, columnLineage={"fields": fields})
    jobs = ["export_ann@example.com", "import_ann@example.com", "delete from t where name = 'Ann Lee'"]
    send(
        catalog,
        event(inputs=[query, *paths, *kept], outputs=[out], parent={"job": {"namespace": "a", "name": jobs[0]}}),
    )
    send(catalog, *(event(job=job, run=job, outputs=[f"by/{at}"]) for at, job in enumerate(jobs)))

    assert [value for value in ("example.com", "Lee", "48213777", "1984-03") if value in all_text(catalog)] == []
    exported = catalog.export()
    assert {f"s3://lake/{path}" for path in kept} < {asset.uri for asset in exported.assets}
    assert len({edge.from_ for edge in exported.edges if edge.to.startswith("s3://lake/by/")}) == len(jobs)
    names = {column.name for column in catalog.show("s3://lake/out").schema_.columns}
    assert len(names) == len(columns)
    assert {mapping.to for edge in exported.edges for mapping in edge.columns} == names


def test_the_result_of_a_job(catalog):
    asset = {"uri": ORDERS, "tags": SECRETS, "properties": PROPERTIES}
    kept = post_job_result(catalog, declarer("orders"), notes=SECRETS, declaration={"assets": [asset]})
    assert "hunter2" not in all_text(catalog)
    assert kept.notes == kept.unregistered.assets[0].tags == [text.replace("hunter2", "***") for text in SECRETS]


@pytest.mark.parametrize("text", SECRETS)
def test_the_message_that_the_operator_stores_as_a_trouble(text):
    assert reported_message(text) == text.replace("hunter2", "***")


def test_the_upgrade_masks_results_and_troubles(catalog):
    def store(text):
        fields = {"notes": [text], "unregistered": {"assets": [{"uri": ORDERS, "tags": [text]}]}}
        finish_job(catalog, declarer("orders"), "scan", at="2025-01-01T00:00:00Z", **fields)
        report_not_ready(catalog, message=text)
        return catalog.rows()

    masked = store("Password=***;Server=h")
    assert store(SECRETS[1]) != masked
    catalog.set_revision("0008")
    catalog.database.migrate("0009")
    assert catalog.rows() == masked


def test_the_upgrade_leaves_what_only_has_the_name_of_a_secret(catalog, monkeypatch):
    with monkeypatch.context() as patch:
        store_unmasked(patch)
        for coin in ("ETH", "bitcoin"):
            catalog.describe(
                declarer("orders"),
                description=f"Join on account_key=account_id\nAccount key: surrogate\npass=1, fail=0, token={coin}",
                definition=f"select 1 from t where token = '{coin}' and authorization = 'approved'",
                tags=["token:erc20"],
                properties={"account_key": "account_id", "max_token": 4096, "token": coin},
                schema={"columns": [{"name": "token", "default": f"'{coin}'::text"}]},
            )
    before = catalog.rows()
    catalog.set_revision("0008")
    catalog.database.migrate("0009")
    assert catalog.rows() == before


def test_what_a_release_stored_is_masked_by_the_upgrade(catalog, monkeypatch):
    def write(text):
        fields = asset_fields(text) | {"grants": None, "properties": PROPERTIES | {"token": text}}
        fields["schema"]["columns"][0]["name"] = "dsn"
        fields["schema"]["columns"][1]["default"] = f"'{text.partition(';')[0][-8:]}'"
        fields["links"][0]["name"] = "a"
        return catalog.describe(declarer("orders"), **fields)

    with monkeypatch.context() as patch:
        store_unmasked(patch)
        write(SECRETS[0])
        write(SECRETS[1].replace("hunter2", "hunter22"))
    assert catalog.search("hunter22").hits
    history = len(catalog.history())
    catalog.set_revision("0008")
    catalog.database.migrate("0009")
    assert "hunter2" not in all_text(catalog)
    assert len(catalog.history()) == history
    assert not catalog.search("hunter22").hits
    assert not write(SECRETS[1]).changes
