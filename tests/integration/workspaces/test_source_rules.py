"""A Source's workspace decides who else may claim, scan or alias what lies under it."""

import pytest

from tests.support.access import ask
from tests.support.catalog import ORDERS, declarer, job, link, proxy, registration, scan, schema, stating
from tests.support.manifests import data_asset, source, workspace

SHOP, PUBLIC = "postgres://db:5432/shop", "postgres://db:5432/shop.public"
DATABASE, INNER = declarer("db", kind="Source"), declarer("inner", "tenant", kind="Source")
SQUATTER = declarer("orders", "tenant")


def declare_source(catalog, who=DATABASE, uri=SHOP, **fields):
    return catalog.declare(who, sources=[{"uri": uri, **fields}])


def declare_workspace(catalog, name, *owners):
    catalog.declare(declarer(name, name, kind="Workspace"), workspaces=[{"name": f"{name}/{name}", "owners": owners}])


def owners_to_ask(catalog):
    catalog.connect(link("feeds"), ("x:input", ORDERS))
    return [affected.owner for affected in catalog.impact("x:input").owners]


def readers(catalog):
    return sorted({row.principal for row in ask(catalog).access})


def scan_with_grants(catalog, who, principal, roles_at=SHOP):
    return catalog.declare(
        who,
        assets=[{"uri": ORDERS, "schema": schema("id"), "grants": [{"principal": principal, "privileges": ["read"]}]}],
        role_sets=[{"uri": roles_at, "roles": [{"name": f"{principal}_admin", "superuser": True}]}],
    )


@pytest.mark.parametrize("tenant", [SQUATTER, proxy(workspace="tenant"), registration("db", "tenant")])
def test_declaring_first_under_anothers_source_makes_no_home(catalog, tenant):
    declare_source(catalog, owners=["shop-team"])
    written = catalog.describe(tenant, description="Theirs", owners=["squatter"], deprecated="Gone", grants=[])

    asset = catalog.show()
    assert (asset.workspace, asset.description, asset.deprecated) == ("shop/shop", "Theirs", None)
    assert f"the Source {SHOP}, whose allow.claim does not list the workspace {tenant.workspace}" in written.warning
    assert (owners_to_ask(catalog), ask(catalog).unknown) == (["shop-team", "squatter"], [ORDERS])

    assert catalog.describe(declarer("orders"), description="Ours").conflict is None
    assert (catalog.show().description, catalog.show().claimant) == ("Ours", "DataAsset/shop/orders")
    assert catalog.repeat(tenant).warning is None


def test_allowing_a_workspace_and_taking_that_back_bear_on_what_it_has_declared(catalog):
    declare_source(catalog)
    catalog.describe(SQUATTER)
    homes = []
    for allowed in (["tenant/*"], ["other/*"]):
        declare_source(catalog, allow={"claim": allowed})
        homes.append(catalog.show().workspace)
    catalog.retract(DATABASE)
    assert [*homes, catalog.show().workspace] == ["tenant/tenant", "shop/shop", "tenant/tenant"]


@pytest.mark.parametrize("uri", ["postgres://db", PUBLIC, ORDERS])
def test_a_later_source_takes_neither_the_home_nor_its_owners_nor_its_scan(catalog, uri):
    declare_workspace(catalog, "shop", "shop-team")
    catalog.describe(proxy())
    scan_with_grants(catalog, scan(workspace="security"), "app")
    declare_source(catalog, INNER, uri, owners=["squatter"])
    catalog.describe(SQUATTER)

    assert (catalog.show().workspace, owners_to_ask(catalog)) == ("shop/shop", ["shop-team"])
    assert readers(catalog) == ["app", "app_admin"]


def test_a_source_under_anothers_is_refused_until_it_is_allowed_and_then_decides(catalog):
    declare_source(catalog, owners=["shop-team"])
    refused = declare_source(catalog, INNER, PUBLIC, owners=["tenant-team"], aliases=["postgres://b/shop.public"])
    catalog.describe(job("load"))
    catalog.describe(job("other"), "postgres://b/shop.public.t")

    assert refused.conflict.startswith(f"{PUBLIC} lies under the Source {SHOP}")
    assert (catalog.show().source, owners_to_ask(catalog)) == (SHOP, ["shop-team"])
    assert "postgres://b:5432/shop.public.t" in catalog.uris()

    catalog.describe(proxy(workspace="third"))
    declare_source(catalog, allow={"claim": ["tenant/tenant", "third/third"]})
    assert (catalog.show().source, catalog.show().workspace) == (PUBLIC, "tenant/tenant")
    assert f"{PUBLIC}.t" in catalog.uris()


def test_replacing_a_source_by_one_of_another_name_lets_no_guest_in(catalog):
    declare_source(catalog)
    catalog.describe(SQUATTER)
    declare_source(catalog, declarer("renamed", kind="Source"))
    catalog.retract(DATABASE)
    assert catalog.show().workspace == "shop/shop"


def test_a_source_counts_for_the_later_writes_of_its_own_batch(catalog):
    catalog.write(stating(DATABASE, sources=[{"uri": SHOP}]), stating(SQUATTER, assets=[{"uri": ORDERS}]))
    assert [entry.action for entry in catalog.history()] == ["created"]
    assert catalog.show().workspace == "shop/shop"


def test_an_old_annotation_that_becomes_a_claim_arrives_anew(catalog):
    catalog.describe(declarer("orders", "tenant", annotates=True))
    declare_source(catalog)
    catalog.describe(SQUATTER)
    assert catalog.show().workspace == "shop/shop"


@pytest.mark.parametrize("roles_at", [SHOP, "postgres://db"])
def test_a_scan_under_anothers_source_adds_no_grants_until_it_is_allowed(catalog, roles_at):
    declare_source(catalog)
    scan_with_grants(catalog, scan(), "app")
    written = scan_with_grants(catalog, scan(workspace="tenant"), "forged", roles_at)

    assert "allow.scan does not list the workspace tenant/tenant" in written.warning
    assert readers(catalog) == ["app", "app_admin"]
    assert "does not list tenant/tenant in allow.scan" in ask(catalog).notes[0]
    assert not ask(catalog).complete

    declare_source(catalog, allow={"scan": ["tenant/tenant"]})
    assert (readers(catalog), ask(catalog).notes) == (["app", "app_admin", "forged", "forged_admin"], [])


@pytest.mark.parametrize("new_name", ["x:elsewhere", f"{PUBLIC}.mine"])
def test_a_name_under_anothers_source_becomes_an_alias_only_if_that_is_allowed(catalog, new_name):
    declare_source(catalog)
    catalog.connect(link(), (ORDERS, "x:report"))
    catalog.describe(SQUATTER, new_name, previous_uris=[ORDERS])
    assert catalog.edges() == [(ORDERS, "x:report")]

    declare_source(catalog, allow={"alias": ["tenant/tenant"]})
    assert catalog.edges() == [(new_name, "x:report")]


def test_an_annotations_owners_are_asked_beside_the_homes(catalog):
    declare_workspace(catalog, "shop", "shop-team")
    catalog.describe(proxy())
    catalog.describe(declarer("note", "privacy", annotates=True), owners=["privacy-team"])
    assert owners_to_ask(catalog) == ["privacy-team", "shop-team"]


def test_a_guests_team_is_asked_beside_the_sources_and_no_note_overrules_it(catalog):
    declare_workspace(catalog, "tenant", "tenant-team")
    declare_source(catalog, owners=["platform-team"])
    catalog.describe(proxy(workspace="tenant"), description="From the comment")
    catalog.describe(declarer("note", "other", annotates=True), description="A guess")
    assert (owners_to_ask(catalog), catalog.show().description) == (
        ["platform-team", "tenant-team"],
        "From the comment",
    )


def test_without_a_home_each_workspaces_owners_are_asked(catalog):
    declare_workspace(catalog, "shop", "linking-team")
    catalog.describe(declarer("note", "other", annotates=True), owners=["annotator"])
    assert owners_to_ask(catalog) == ["annotator", "linking-team"]
    catalog.describe(scan(), owners=["dba"])
    assert owners_to_ask(catalog) == ["annotator", "dba"]


def test_the_commands_say_who_is_a_guest(cli, apply):
    tenant = [one | {"metadata": {**one["metadata"], "namespace": "tenant"}} for one in (workspace(), data_asset())]
    apply(workspace(), source(uri=SHOP))
    assert "allow.claim does not list the workspace tenant/shop" in apply(*tenant).out
    assert f"(declared, active, a guest of {SHOP})" in cli.ok("show", ORDERS)
