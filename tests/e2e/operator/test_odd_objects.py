"""Whatever a tenant gets the API server to store ends as that object's own condition, and nothing else notices."""

import json
import re

import pytest

from dev.shell import wait_for
from tests.support.cluster import condition, message, not_ready_objects
from tests.support.manifests import config_map, data_asset, database_proxy, source, with_metadata, workspace

DEEP = "NESTED"
TOO_DEEP = "values nest deeper than 64 levels; flatten them"
JSON = {"Content-Type": "application/json"}
MERGE = {"Content-Type": "application/merge-patch+json"}
DEEPEST = 9_997
"""In `properties`. With the three levels around it, that is all that the API server parses."""


def post(namespace, resource, manifest, depth=0):
    """`DEEP` stands for lists in lists, which Python can neither write nor read."""
    text = json.dumps(manifest).replace(f'"{DEEP}"', "[" * depth + "]" * depth)
    return namespace.cluster.api.post(namespace.path(resource), content=text, headers=JSON)


def create(namespace, resource, manifest, depth=0):
    answer = post(namespace, resource, manifest, depth)
    assert answer.is_success, answer.text[:500]


def patch(namespace, what, **fields):
    resource, name = what.split("/", 1)
    answer = namespace.cluster.api.patch(
        f"{namespace.path(resource)}/{name}", content=json.dumps(fields), headers=MERGE
    )
    assert answer.is_success, answer.text[:500]


def ready_message(namespace, what, reason):
    """Like `namespace.wait`, but it parses only the status, which comes last."""
    resource, name = what.split("/")

    def reached():
        text = namespace.cluster.api.get(f"{namespace.path(resource)}/{name}").raise_for_status().text
        ready = condition(json.loads("{" + text[text.rindex('"status":{') :])["status"])
        return ready.get("reason") == reason and ready["message"]

    return wait_for(f"{what} to be {reason}", reached, 90)


def deep_asset(name):
    return data_asset(name, f"x:{name}", properties={"p": DEEP})


def text_of(size):
    """Properties of about so many bytes."""
    return {f"p{number}": "word " * 2000 for number in range(size // 10_000)} | {"rest": "x" * (size % 10_000)}


@pytest.fixture(autouse=True)
def _leave_nothing(namespace):
    """Other tests list the whole cluster."""
    yield
    for resource in ("hwda", "hwdb", "hwsrc", "jobs", "configmaps"):
        namespace.cluster.api.delete(namespace.path(resource))


def test_an_object_of_any_depth_is_invalid_and_nothing_else_notices(namespace, catalog, new_operator):
    depths = (220, 300, 2_000, DEEPEST)
    assert post(namespace, "hwda", deep_asset("deeper"), DEEPEST + 1).status_code == 400
    namespace.create(workspace(), data_asset("before", "x:before"), data_asset("gone", "x:gone"))
    for depth in depths:
        create(namespace, "hwda", deep_asset(f"listed-{depth}"), depth)
    operator = new_operator()
    operator.start()
    namespace.wait("hwda/gone")
    for depth in depths:
        create(namespace, "hwda", deep_asset(f"watched-{depth}"), depth)
    pod = {"spec": {"affinity": {"p": DEEP}}}
    create(namespace, "hwdb", database_proxy(podTemplate=pod), 2_000)
    create(namespace, "hwsrc", source(discovery={"type": "postgres", "options": {"p": DEEP}}), 2_000)
    create(namespace, "hwda", data_asset("facts", "x:facts", schema={"facts": {"p": DEEP}}), 2_000)
    invalid = [f"hwda/{how}-{depth}" for how in ("listed", "watched") for depth in depths]
    for what in (*invalid, "hwdb/db", "hwsrc/db", "hwda/facts"):
        assert TOO_DEEP in ready_message(namespace, what, "InvalidSpec")

    operator.stop()
    namespace.cluster.api.delete(namespace.path("hwda") + "/gone")
    operator.start()
    patch(namespace, f"hwda/listed-{DEEPEST}", spec={"properties": None})
    namespace.cluster.api.delete(namespace.path("hwda") + f"/watched-{DEEPEST}")
    namespace.create(data_asset("after", "x:after"))
    wait_for("the sweep and the edits", lambda: catalog.uris() == ["x:after", "x:before", f"x:listed-{DEEPEST}"])
    wait_for("the list of what is not Ready", lambda: len(not_ready_objects(catalog)) == len(invalid) + 1)
    assert not re.search(r"^\S+ (warning|error)", operator.log.read_text(), re.MULTILINE)


def test_odd_metadata_statuses_and_jobs_harm_nobody(namespace, new_namespace, catalog, new_operator):
    namespace.create(workspace(), *(data_asset(name, f"x:{name}") for name in ("early", "late", "fields", "full")))
    odd = "\x00\x1b[2J\ud800" + "a:" * 30_000
    names = ("headwater.dev/git-file", "reconcile.headwater.dev/requestedAt", "config.kubernetes.io/origin")
    create(namespace, "hwda", with_metadata(data_asset("noted", "x:noted"), annotations=dict.fromkeys(names, odd)))
    numbers = {"large": 1.7e308, "small": 5e-324, "whole": 2**63 - 1, "beyond": 10**30, "half": "\ud800"}
    create(namespace, "hwda", data_asset("numbers", "x:numbers", properties=numbers))
    create(namespace, "hwda", data_asset("nul", "x:nul", description="a\x00b", tags=["a\x00"]))
    patch(namespace, "hwda/early/status", status={"heldSince": "0000-01-01T00:00:00Z"})
    patch(namespace, "hwda/late/status", status={"heldSince": "9999-12-31T23:59:59-23:59"})
    theirs = {"status": "False", "reason": odd, "message": odd * 9, "observedGeneration": 2**63 - 1}
    theirs["lastTransitionTime"] = "0000-01-01T00:00:00Z"
    patch(namespace, "hwda/full/status", status={"conditions": [theirs | {"type": of} for of in ("Ready", "Theirs")]})

    manager = {"manager": "m", "operation": "Update", "apiVersion": "headwater.dev/v1alpha1", "fieldsType": "FieldsV1"}
    fields = json.dumps({"metadata": {"managedFields": [manager | {"fieldsV1": DEEP}]}})
    fields = fields.replace(f'"{DEEP}"', '{"f:a":' * 300 + "{}" + "}" * 300)
    kept = namespace.cluster.api.patch(namespace.path("hwda") + "/fields", content=fields, headers=MERGE)
    assert kept.text.count('{"f:a":') == 300

    owner = {"apiVersion": "headwater.dev/v1alpha1", "kind": "Nothing", "name": "x", "uid": "1"}
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}
    metadata = {"name": "theirs", "labels": {"headwater.dev/owner-uid": "1"}, "ownerReferences": [owner]}
    other = new_namespace()
    metadata["annotations"] = {"headwater.dev/failures-before": "many", "headwater.dev/operator": "headwater.prod.one"}
    metadata["managedFields"] = [manager | {"apiVersion": "batch/v1", "fieldsV1": DEEP}]
    template = {"metadata": {"managedFields": metadata["managedFields"]}, "spec": pod}
    job = json.dumps({"metadata": metadata, "spec": {"suspend": True, "template": template}}).encode()
    job = job.replace(f'"{DEEP}"'.encode(), b'{"f:\xff\\ud800":' * 300 + b"{}" + b"}" * 300)
    kept = namespace.cluster.api.post(namespace.path("jobs"), content=job, headers=JSON).raise_for_status()
    assert all(part in kept.content for part in (b"\xff", rb"\ud800"))
    other.apply(workspace(), config_map({"1.sql": "SELECT 1"}), database_proxy())

    jobs = ("--job-image=headwater", "--result-url=http://127.0.0.1:1", "--no-job-network-policy", "--max-jobs=1")
    operator = new_operator("--resync=1", "--shard=one", f"--namespace={other.name}", *jobs)
    operator.start()
    for name in ("early", "late", "fields", "full", "noted", "numbers", "nul"):
        assert ready_message(namespace, f"hwda/{name}", "Synced") == "In the catalog"
    assert catalog.show("x:numbers").properties == numbers | {"beyond": 1e30, "half": "\ufffd"}
    assert namespace.get("hwda/early")["status"]["heldSince"].startswith("20")
    wait_for("the only slot to go to another namespace", lambda: other.items("jobs"))
    namespace.create(data_asset("last", "x:last"))
    wait_for("a resync after those", lambda: operator.log.read_text().count("/last Reconciled") >= 2)
    assert not re.search(r"^\S+ (warning|error)", operator.log.read_text(), re.MULTILINE)


def test_the_largest_objects_are_served_or_say_what_they_lack(namespace, catalog, new_operator):
    """Together they are more than a page may hold. The invalid ones have a long message, and ever less room for it."""
    lineage = {"upstream": [f"x://u:{number}@h" for number in range(100)]}
    fits, too_large = 1_560_000, 1_575_000
    while too_large - fits > 100:
        size = (fits + too_large) // 2
        if post(namespace, "hwda", data_asset(f"a{size}", "x:a", lineage=lineage, properties=text_of(size))).is_success:
            fits = size
        else:
            too_large = size
    namespace.create(workspace(), data_asset("wide", "x:wide", properties=text_of(200_000)))
    new_operator().start()
    namespace.wait("hwda/wide")
    assert catalog.show("x:wide").properties == text_of(200_000)
    assert "too large to have its whole status" in ready_message(namespace, "hwda/a1567500", "InvalidSpec")

    def reported():
        events = namespace.items("events", fieldSelector=f"reason=NoRoomForStatus,involvedObject.name=a{fits}")
        return [event["message"] for event in events]

    assert wait_for("an Event", reported)[0].startswith("InvalidSpec: spec.lineage.upstream[0]")


def test_a_write_that_the_database_refuses_fails_alone(namespace, catalog, new_operator):
    codes = ("check_violation", "program_limit_exceeded", "raise_exception")
    catalog.execute("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'not this one' USING ERRCODE = substr(NEW.key, 5); END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON assets FOR EACH ROW WHEN (starts_with(NEW.key, 'bad:'))
        EXECUTE FUNCTION refuse()
    """)
    namespace.create(workspace())
    for number, code in enumerate(codes):
        namespace.create(data_asset(f"a{number}-bad", f"bad:{code}"), data_asset(f"a{number}-good", f"x:{number}"))
    operator = new_operator()
    operator.start()
    for number in range(len(codes)):
        status = namespace.wait(f"hwda/a{number}-bad", "CatalogRefused")
        assert message(status) == "The catalog's database refused to store this: not this one"
        namespace.wait(f"hwda/a{number}-good")
    assert not re.search("good CatalogRefused|CatalogUnavailable", operator.log.read_text())
