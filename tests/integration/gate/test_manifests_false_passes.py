"""Inputs on which a check must not pass by mistake."""

import json

import pytest

from tests.support.extractors.checkouts import new_checkout, write
from tests.support.extractors.protobuf import PROTO3

BYTES = "message Order { bytes id = 1; }"
STATE, FEWER = "enum State { NEW = 0; PAID = 1; }", "enum State { NEW = 0; }"
USED = "message Order { bytes id = 1; State state = 2; }"


def verdicts(result):
    words = {(True, False): "breaking", (False, True): "unverified", (False, False): "harmless"}
    return {(one["kind"], words[one["breaking"], one["unverified"]]) for one in json.loads(result.out)["changes"]}


@pytest.fixture
def changed(cli, tmp_path):
    def check(type, name, before, after):
        file = write(new_checkout(tmp_path / "shop") / name, before)
        cli.ok("register", type, "--files", file)
        return cli("check", type, "--files", write(file, after), "-o", "json")

    return check


@pytest.mark.parametrize("variables", [{"HEADWATER_TOKEN": "hw_secret"}, {"CI": "true"}])
@pytest.mark.parametrize("verb", ["check", "register", "list", "backup"])
def test_an_empty_address_never_stands_for_a_new_catalog(cli, monkeypatch, tmp_path, variables, verb):
    monkeypatch.delenv("CI", raising=False)
    for name, value in {"HEADWATER_CATALOG": "", "XDG_DATA_HOME": str(tmp_path / "data"), **variables}.items():
        monkeypatch.setenv(name, value)
    file = write(new_checkout(tmp_path / "shop") / "a.json", {"type": "object"})
    arguments = {"list": [], "backup": [tmp_path / "data"]}.get(verb, ["json-schema", "--files", file])
    result = cli(verb, *arguments)
    assert (result.code, "HEADWATER_CATALOG" in result.err) == (3, True)
    assert not (tmp_path / "data").exists()


@pytest.fixture
def emitting(project):
    project.write({"tracking.py": "def track(payload): ..."})
    project.flags = (
        *("python", "--emitter-file-path=tracking.py", "--emitter-function=track"),
        *("--emitter-payload-parameter=payload", "--event-name-key=_type"),
    )
    return project


def sending(*payloads):
    return "from tracking import track\ndef run(anything):\n" + "".join(f"    track({one})\n" for one in payloads)


def test_an_event_that_only_a_test_still_emits_is_dropped(emitting):
    paid, seen = {"_type": "Paid"}, {"_type": "Seen"}
    tests = dict.fromkeys(["tests/helpers.py", "test_app.py", "shop/tests.py"], sending(paid))
    emitting.events({"app.py": sending(paid, seen), "test_kits/latest.py": sending({"_type": "Kit"}), **tests})
    assert (emitting.sites("Paid"), emitting.sites("Kit")) == (["app.py:3"], ["test_kits/latest.py:3"])
    emitting.write({"app.py": sending(seen)})
    result = emitting.run("check", "-o", "json")
    assert (result.code, verdicts(result)) == (1, {("asset-dropped", "breaking")})
    assert emitting.run("check", "--include-tests").code == 0


def test_unchanged_events_leave_nothing_uncompared(emitting):
    emitting.events({"app.py": sending({"_type": "Paid"})})
    assert json.loads(emitting.run("check", "-o", "json").out)["notCompared"] == []


def test_a_field_that_can_no_longer_be_read_is_unverified(emitting):
    emitting.events({"app.py": sending("{'_type': 'Paid', 'sum': 1, 'by': {'id': 1}}")})
    emitting.write({"app.py": sending("{'_type': 'Paid', 'sum': anything, 'by': {**anything}}")})
    assert verdicts(emitting.run("check", "-o", "json")) == {
        ("type-unknown", "unverified"),
        ("not-compared", "unverified"),
    }


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (STATE + BYTES, FEWER + BYTES, {("values-removed", "breaking")}),
        (STATE, FEWER, {("values-removed", "breaking")}),
        (f"message Order {{ {STATE} }}", f"message Order {{ {FEWER} }}", {("values-removed", "breaking")}),
        ("message A { message B { int32 n = 1; } }", "message A { message B {} }", {("column-dropped", "breaking")}),
        (STATE + BYTES, BYTES, {("asset-dropped", "breaking")}),
        (STATE + BYTES, FEWER + USED, {("values-removed", "breaking"), ("column-added", "harmless")}),
        (STATE + BYTES, STATE + USED, {("column-added", "harmless")}),
        (STATE + USED, STATE + BYTES.replace("}", "reserved 2; }"), {("column-dropped", "harmless")}),
        (STATE, STATE + BYTES, {("asset-added", "harmless")}),
        (BYTES, STATE + BYTES, set()),
    ],
)
def test_a_protobuf_type_that_no_field_uses_is_compared(changed, before, after, expected):
    assert verdicts(changed("protobuf", "a.proto", PROTO3 + before, PROTO3 + after)) == expected


def test_a_one_of_gains_a_branch_that_every_integer_fits_too(changed):
    branches = [{"type": name} for name in ("integer", "string", "number")]
    result = changed("json-schema", "a.json", {"oneOf": branches[:2]}, {"oneOf": branches})
    assert (result.code, ("checks-tightened", "breaking") in verdicts(result)) == (1, True)


def test_an_avro_type_that_was_unresolved_is_unverified(cli, tmp_path):
    root, money = new_checkout(tmp_path / "shop"), {"type": "record", "name": "Money", "fields": []}
    write(root / "order.avsc", {"type": "record", "name": "Order", "fields": [{"name": "sum", "type": "Money"}]})
    write(root / "a/money.avsc", money)
    twin = write(root / "b/money.avsc", money | {"fields": [{"name": "cents", "type": "int"}]})
    cli.ok("register", "avro", "--files", root)
    write(twin, money | {"name": "Coins"})
    assert ("not-compared", "unverified") in verdicts(cli("check", "avro", "--files", root, "-o", "json"))
