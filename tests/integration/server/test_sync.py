"""Sifflet's own SDK against our server."""

import functools
import importlib
import uuid

import pytest

from tests.support.manifests import data_asset, source, with_metadata, workspace


@pytest.fixture(scope="module")
def sdk():
    return importlib.import_module("sifflet_sdk.client")  # It takes seconds, so not while tests are collected.


class Sifflet:
    def __init__(self, sdk, server, name, token=None):
        self.name, self._sdk, self._server = name, sdk, server
        self._token = token or server.token(name)
        configuration = sdk.Configuration(host=f"{server.url}/api", access_token=self._token)
        self._api = sdk.DeclarativeAssetsAndLineageApi(sdk.ApiClient(configuration))

    def sync(self, dry_run=None, **body):
        payload = self._sdk.PublicDeclarativePayloadDto.from_dict({"workspace": self.name} | body)
        return self._api.public_sync_assets(payload, dry_run=dry_run).changes

    def delete(self, dry_run=None):
        return self._api.public_delete_workspace(self.name, dry_run=dry_run).changes

    def show(self, uri):
        response = self._server.call("GET", "/asset", self._token, params={"uri": uri})
        return None if response.status_code == 404 else response.raise_for_status().json()


@pytest.fixture
def sifflet(sdk, server):
    return functools.partial(Sifflet, sdk, server)


def asset(uri, **fields):
    return {"uri": uri, "type": "Dataset"} | fields


def summary(changes):
    return [(synced.kind, synced.change.type, synced.status) for synced in changes]


def logs(change):
    return [f"{log.level}: {log.message}" for log in change.logs]


def apply(server, *manifests):
    token = server.token(f"{manifests[0]['metadata']['namespace']}/shop")
    server.call("POST", "/apply", token, json={"manifests": manifests, "prune": True}).raise_for_status()


def test_every_field_arrives(sifflet):
    ours = sifflet("Fields")
    revenue = {
        "uri": "metabase://bi.acme.io/revenue",
        "type": "Dashboard",
        "subType": "Board",
        "name": "Revenue",
        "description": "By month.",
        "href": "https://bi.acme.io/7",
        "owners": [{"email": "ana@acme.io"}],
        "tags": [{"name": "tier-1"}, {"name": "pii", "kind": "CLASSIFICATION"}],
        "terms": [{"name": "Revenue"}],
        "customMetadataValues": [
            {"customMetadataName": "Region", "type": "LABEL", "labelValue": "EU"},
            {"customMetadataName": "Region", "type": "LABEL", "labelValue": "US"},
            {"customMetadataName": "Note", "type": "STRING", "stringValue": "audited"},
            {"customMetadataName": "Steward", "type": "USER", "email": "bo@acme.io"},
            {"customMetadataName": "Team", "type": "TEAM", "name": "Finance"},
        ],
        "lineages": {"from": ["fields:orders"], "to": ["fields:slides"]},
    }
    changes = ours.sync(
        assets=[revenue],
        sources=[{"uri": "metabase://bi.acme.io", "name": "BI", "description": "Ours.", "tags": [{"name": "prod"}]}],
        lineages=[{"from": "fields:refunds", "to": revenue["uri"]}],
    )
    assert summary(changes) == [(kind, "Create", "OK") for kind in ("Source", "Asset", *["Lineage"] * 3)]
    assert changes[0].change.to == {
        "uri": "metabase://bi.acme.io",
        "displayName": "BI",
        "description": "Ours.",
        "tags": ["prod"],
    }
    expected = {
        "type": "Dashboard",
        "subType": "Board",
        "displayName": "Revenue",
        "description": "By month.",
        "links": [{"name": "link", "url": "https://bi.acme.io/7"}],
        "owners": ["ana@acme.io"],
        "tags": ["tier-1", "pii"],
        "terms": ["Revenue"],
        "properties": {"Region": ["EU", "US"], "Note": "audited", "Steward": "bo@acme.io", "Team": "Finance"},
        "lineage": {"upstream": ["fields:orders", "fields:refunds"], "downstream": ["fields:slides"]},
        "source": "metabase://bi.acme.io",
        "workspace": "Fields",
    }
    shown = ours.show(revenue["uri"])
    assert {name: shown[name] for name in expected} == expected


def test_a_sync_replaces_the_last_one_and_ids_stay(sifflet):
    ours = sifflet("Replaced")
    first = ours.sync(assets=[asset("r:same"), asset("r:edited"), asset("r:gone", lineages={"to": ["r:same"]})])
    body = {"assets": [asset('R:"same"'), asset("r:edited", name="New"), asset("r:new")]}
    preview = ours.sync(dry_run=True, **body)
    assert ours.show("r:gone")
    assert not ours.show("r:new")

    second = ours.sync(**body)
    assert second == preview
    assert [synced.change.type for synced in second] == ["None", "Update", "Create", "Delete", "Delete"]
    assert [synced.id for synced in second if synced.change.type != "Create"] == [synced.id for synced in first]
    assert len({uuid.UUID(synced.id) for synced in second}) == 5
    assert "displayName" not in second[1].change.var_from
    assert second[1].change.to["displayName"] == "New"
    assert ours.show("r:new")
    assert not ours.show("r:gone")


@pytest.mark.parametrize("name", ["My Workspace", "Test_WS", "Données (100%) ?#", "sync"])
def test_a_free_text_workspace_is_synced_listed_and_deleted(sifflet, server, cli, name):
    ours = sifflet(name, cli.ok("token", "create", "--write", name, "--catalog", server.catalog).strip())
    ours.sync(assets=[asset("free:text")])
    assert summary(ours.delete(dry_run=True)) == [("Asset", "Delete", "OK")]
    assert cli.uris("--workspace", name, "--catalog", server.catalog) == ["free:text"]
    assert summary(ours.delete()) == [("Asset", "Delete", "OK")]
    assert (ours.show("free:text"), ours.delete()) == (None, [])


def test_only_a_dry_run_is_open_to_other_tokens(sifflet, sdk, server):
    sifflet("Guarded").sync(assets=[asset("guarded:a")])
    for token in (server.token(), server.token("guarded")):
        other = sifflet("Guarded", token)
        for write in (functools.partial(other.sync, assets=[]), other.delete):
            assert summary(write(dry_run=True)) == [("Asset", "Delete", "OK")]
            with pytest.raises(sdk.ApiException) as refused:
                write()
            assert refused.value.data.status == 403
        assert other.show("guarded:a")


def test_sifflets_spellings_are_ours(sifflet):
    spellings = {
        'postgres://db:5432/shop.public."Orders"': 'postgres://db:5432/shop.public."Orders"',
        "mysql://db:3306/shop.`Orders`": "mysql://db:3306/shop.Orders",
        "sqlserver://db:1433/[shop].dbo.[orders]": "mssql://db:1433/shop.dbo.orders",
        'snowflake://ACME-EU/"DW".finance.revenue': "snowflake://acme-eu/DW.FINANCE.REVENUE",
        "bigquery://ACME.sales.orders": "bigquery:acme.sales.orders",
        "dbt://123/4.5.orders": "dbt://123/4.5.orders",
        'kafka://cluster/"orders"': "kafka://cluster:9092/orders",
    }
    changes = sifflet("Spellings").sync(dry_run=True, assets=list(map(asset, spellings)))
    assert [synced.change.to["uri"] for synced in changes] == list(spellings.values())


def test_what_is_left_out_is_logged(sifflet):
    ours, known, unknown = sifflet("Logs"), str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
    by_id = asset("logs:a", tags=[{"id": known}], owners=[{"id": unknown}], terms=[{"id": known}])
    twice = asset("logs:b", tags=[{"id": known, "name": "pii"}])
    a, b, loop, edge = ours.sync(
        assets=[by_id, twice, twice, asset("logs:b", name="Other", lineages={"to": ["logs:b", "logs:a"]})]
    )
    assert logs(a) == [
        "Warning: assets[0].owners[0] is left out: it has no email, and Sifflet's ids are not known here.",
        "Warning: assets[0].terms[0] is left out: it has no name, and Sifflet's ids are not known here.",
    ]
    assert logs(b) == [
        "Warning: assets[2] names logs:b a second time.",
        "Error: assets[3] describes logs:b again, and differently; it is left out.",
    ]
    assert (b.status, b.sub_status) == ("Error", "ValidationError")
    assert (loop.sub_status, logs(loop)) == ("Skipped", ["Warning: Both ends are the same asset, so there is no edge."])
    assert (edge.sub_status, ours.show("logs:a")["tags"]) == ("Success", ["pii"])


def test_a_lost_claim_is_an_error_of_that_object_alone(sifflet, server):
    kept = with_metadata(workspace(), namespace="claims")
    apply(server, kept, with_metadata(data_asset(uri="claims:a", displayName="Theirs"), namespace="claims"))
    ours, assets = sifflet("Claims"), [asset("claims:a", name="Ours"), asset("claims:b")]
    for change_type in ("Create", "None"):
        lost, won = ours.sync(assets=assets)
        assert summary([lost, won]) == [("Asset", change_type, "Error"), ("Asset", change_type, "OK")]
        assert logs(lost)[0].startswith("Error: claims:a is claimed by DataAsset/claims/orders;")
    assert ours.show("claims:a")["displayName"] == "Theirs"

    apply(server, kept)
    assert ours.show("claims:a")["displayName"] == "Ours"


def test_an_asset_at_home_elsewhere_says_so(sifflet, server):
    registration = {"workspace": "first", "type": "test", "name": "x", "declaration": {"assets": [{"uri": "home:a"}]}}
    server.call("POST", "/registrations", server.token("first"), json=registration).raise_for_status()
    [change] = sifflet("Second").sync(assets=[asset("home:a")])
    assert change.status == "OK"
    assert logs(change)[0].startswith("Warning: Its home is the workspace first;")


def test_an_edge_under_an_alias_is_reported_as_written(sifflet, server):
    aliased = source(uri="postgres://main/shop", aliases=["postgres://pooler/shop"])
    apply(server, *(with_metadata(manifest, namespace="aliases") for manifest in (workspace(), aliased)))
    ours, lineages = sifflet("Aliases"), [{"from": "postgres://pooler/shop.public.a", "to": "aliases:b"}]
    for change_type in ("Create", "None"):
        [change] = ours.sync(lineages=lineages)
        assert (change.change.type, change.sub_status, change.logs) == (change_type, "Success", [])
    assert ours.show("aliases:b")["lineage"]["upstream"] == ["postgres://main:5432/shop.public.a"]


def test_a_workspace_of_manifests_is_refused_with_the_one_to_edit(sifflet, sdk, server):
    annotations = {"headwater.dev/git-file": "teams/shop.yaml"}
    apply(server, with_metadata(workspace(), namespace="kept", annotations=annotations))
    ours = sifflet("kept/shop")
    for write in (ours.sync, ours.delete):
        for dry_run in (False, True):
            with pytest.raises(sdk.ApiException) as refused:
                write(dry_run=dry_run)
            assert refused.value.status == 409
            assert "the Workspace kept/shop of the cluster local, in the file teams/shop.yaml" in refused.value.body


def test_the_sdk_reads_a_problem_and_nothing_is_written(sifflet, sdk):
    ours = sifflet("Atomic")
    ours.sync(assets=[asset("atomic:old")])
    with pytest.raises(sdk.ApiException) as refused:
        ours.sync(assets=[asset("atomic:new"), asset("nonsense")])
    assert (refused.value.data.status, refused.value.data.detail.partition(";")[0]) == (400, "assets[1].uri: not a URI")
    assert ours.show("atomic:old")
    assert not ours.show("atomic:new")
