"""Extractors with one result tell their inputs apart, so that one does not replace another's."""

import json
import os
import runpy
import shutil
import sys

import pandera.pandas as pa
import pytest

import headwater
from headwater import api, extract
from headwater.client import ApiClient
from tests.support.extractors.checkouts import git, new_checkout, write
from tests.support.extractors.running import run

TABLE = "postgres://db:5432/shop.public.orders"
EMITTER = "def emit(event):\n    pass\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(new_checkout(tmp_path / "shop"))
    return tmp_path / "shop"


def frame(file, *names):
    return write(file, {"schema_type": "dataframe", "columns": {name: {"dtype": "int64"} for name in names}})


def struct(file, *names):
    return write(file, {"type": "struct", "fields": [{"name": name, "type": "long"} for name in names]})


def columns(cli):
    return sorted(column["name"] for column in cli.json("show", TABLE)["schema"]["columns"])


def declarers(cli, uri=TABLE):
    return [declarer["name"] for declarer in cli.json("show", uri)["declarers"]]


def events(cli):
    return sorted(uri.rpartition(":")[2] for uri in cli.uris())


@pytest.fixture(params=[("pandera", frame), ("spark-schema", struct)], ids=lambda pair: pair[0])
def described(request, cli):
    """Writes a schema of the table, and registers it."""
    kind, save = request.param

    def register(file, *names, verb="register"):
        return cli(verb, kind, "--files", save(file, *names) if names else file, "--uri", TABLE)

    return register


@pytest.mark.parametrize("is_in_git", [True, False])
def test_a_second_file_for_one_uri_counts_too(cli, described, root, tmp_path, is_in_git):
    folder = root / "C#" if is_in_git else tmp_path / "plain"
    described(folder / "a.json", "id", "a")
    described(folder / "b.json", "id", "b")
    assert columns(cli) == ["a", "b", "id"]
    assert described(folder / "b.json", verb="check").code == 0
    described(folder / "a.json", "id", "c")
    assert columns(cli) == ["b", "c", "id"]

    before = declarers(cli)
    (folder / "b.json").rename(folder / "moved.json")
    described(folder / "moved.json")
    assert (declarers(cli), columns(cli)) == (before, ["b", "c", "id"])

    assert described(folder / "typo.json").code == 2
    (folder / "moved.json").unlink()
    described(folder / "moved.json")
    assert columns(cli) == ["c", "id"]
    (folder / "a.json").unlink()
    assert described(folder / "a.json").code == 0
    assert cli.uris() == []


def test_a_spark_schema_without_fields_erases_nothing(cli, root):
    flags = ("register", "spark-schema", "--uri", TABLE, "--files", "a.json")
    struct(root / "a.json", "id")
    cli.ok(*flags)
    struct(root / "a.json")
    assert "it has no fields" in cli(*flags).err
    assert columns(cli) == ["id"]


def test_a_registration_without_a_record_of_files_goes_to_the_file_that_it_came_from(cli, root):
    old = extract.pandera(frame(root / "a.json", "id", "a", "total", "dropped"), uri=TABLE)
    with ApiClient(os.environ["HEADWATER_CATALOG"], None) as client:
        client.register(
            api.Registration(workspace="default", type="pandera", name=TABLE, declaration=run(old).declaration)
        )
    cli.ok("register", "pandera", "--files", frame(root / "b.json", "id", "b"), "--uri", TABLE)
    assert columns(cli) == ["a", "b", "dropped", "id", "total"]
    cli.ok("register", "pandera", "--files", frame(root / "a.json", "id", "a", "total"), "--uri", TABLE)
    assert (columns(cli), len(declarers(cli))) == (["a", "b", "id", "total"], 2)


def test_pandera_objects_of_different_names_both_count(cli):
    class Reader(pa.DataFrameModel):
        a: int

    with headwater.Client() as client:
        for schema in (
            Reader,
            pa.DataFrameSchema({"old": pa.Column(int)}, name="writer"),
            pa.DataFrameSchema({"b": pa.Column(int)}, name="writer"),
        ):
            client.register(extract.pandera(schema, uri=TABLE))
    assert columns(cli) == ["a", "b"]


def test_pandera_objects_without_names_are_known_by_their_variables(cli, root, monkeypatch):
    monkeypatch.syspath_prepend(root)
    for name in ("reader", "writer"):
        write(root / f"{name}.py", f"import pandera.pandas as pa\nit = pa.DataFrameSchema(dict({name}=pa.Column(int)))")
    script = "import headwater.extract, reader, writer\nwith headwater.Client() as client:\n"
    script += f"    for one in reader.it, writer.it: client.register(headwater.extract.pandera(one, uri='{TABLE}'))"
    runpy.run_path(str(write(root / "register.py", script)))
    del sys.modules["reader"], sys.modules["writer"]
    assert columns(cli) == ["reader", "writer"]
    assert cli.json("register", "pandera", "--object", "writer:it", "--uri", TABLE)["changes"] == []


@pytest.mark.parametrize("is_in_git", [True, False])
@pytest.mark.parametrize("described", [("pandera", frame)], indirect=True)
def test_a_similar_schema_that_another_job_wrote_stays(cli, described, root, tmp_path, is_in_git):
    git(root, "commit", "--allow-empty", "-m", "Begin")
    folder = root if is_in_git else tmp_path
    described(folder / "one/a.json", "id", "total", "a")
    shutil.rmtree(folder / "one")
    described(folder / "two/b.json", "id", "total", "b")
    assert columns(cli) == ["a", "b", "id", "total"]
    shutil.rmtree(folder / "two")
    described(folder / "three/c.json", "id", "total", "b")
    assert len(declarers(cli)) == 2


def test_two_repositories_may_have_dagster_definitions_of_one_name(cli, tmp_path, monkeypatch):
    for name in ("shop", "billing"):
        monkeypatch.chdir(new_checkout(tmp_path / name, f"https://github.com/acme/{name}"))
        write(tmp_path / name / "defs.py", f"import dagster\ndefs = [dagster.AssetSpec('{name}')]\n")
        cli.ok("register", "dagster", "--object", "defs:defs")
    assert cli.uris() == ["dagster://default/billing", "dagster://default/shop"]


def sends(file, *names, by="events"):
    return write(file, f"from {by} import emit\n" + "".join(f"emit({{'name': '{name}'}})\n" for name in names))


def python(cli, *flags, project="app", emitter="events.py"):
    named = ("--emitter-function", "emit", "--emitter-payload-parameter", "event", "--event-name-key", "name")
    return cli("register", "python", "--project-root", project, "--emitter-file-path", emitter, *named, *flags)


def test_emitters_of_one_name_stay_apart_and_a_moved_project_leaves_no_twin(cli, root):
    for module in ("events", "audit"):
        write(root / f"app/{module}.py", EMITTER)
        sends(root / f"app/uses_{module}.py", module, by=module)
        python(cli, emitter=f"{module}.py")
    assert events(cli) == ["audit", "events"]
    (root / "app").rename(root / "service")
    python(cli, project="service")
    assert cli.uris() == ["python://github.com/acme/shop/service:events"]


@pytest.mark.parametrize("cause", ["cannot be parsed", "is empty", "is not in this checkout"])
def test_a_source_file_that_is_not_read_keeps_its_events(cli, root, cause):
    write(root / "app/events.py", EMITTER)
    sends(root / "app/main.py", "a", "b")
    file = sends(root / "app/more/other.py", "c")
    python(cli)
    if cause == "is not in this checkout":
        git(root, "add", ".")
        git(root, "commit", "-m", "Add")
        git(root, "sparse-checkout", "set", "app/none")
    else:
        file.write_text("from events import em(" if cause == "cannot be parsed" else "")
    assert f"more/other.py sent the event c, and {cause}" in python(cli).err
    assert events(cli) == ["a", "b", "c"]
    python(cli, "--exclude", "more")
    assert events(cli) == ["a", "b"]


@pytest.mark.parametrize("named", [(), ("--name", "all")])
def test_a_proto_file_that_loses_all_its_messages_is_refused_unless_they_moved(cli, root, named):
    def save(name, *messages):
        write(root / f"{name}.proto", 'syntax = "proto3";\n' + "".join(f"message {one} {{}}\n" for one in messages))

    save("a", "A")
    save("b", "B", "C")
    flags = ("register", "protobuf", "--files", ".", *named)
    cli.ok(*flags)
    save("a")
    assert "no longer gives A" in cli(*flags).err
    assert len(cli.uris()) == 3
    save("b", "A", "B", "C")
    cli.ok(*flags)
    assert all("/b.proto:" in uri for uri in cli.uris())


def test_a_json_schema_keeps_the_fields_of_a_registered_file_that_is_left_out(cli, root):
    write(root / "types/place.json", {"$id": "urn:place", "properties": {"city": {"type": "string"}}})
    write(root / "order.json", {"properties": {"to": {"$ref": "urn:place"}}})
    cli.ok("register", "json-schema", "--files", ".")
    assert "to.city" in json.dumps(cli.export())
    assert cli.json("register", "json-schema", "--files", "order.json")["changes"] == []


@pytest.mark.parametrize("name", [(), ("--name", "all")])
def test_the_last_schema_file_goes_too(cli, root, name):
    file = write(root / "schemas/a.avsc", {"type": "record", "name": "A", "fields": []})
    flags = ("avro", "--files", "schemas/**/*.avsc", *name)
    cli.ok("register", *flags)
    file.unlink()
    file.parent.rmdir()
    assert [change["kind"] for change in json.loads(cli("check", *flags, "-o", "json").out)["changes"]] == [
        "asset-dropped"
    ]
    cli.ok("register", *flags)
    assert cli.uris() == []


def test_files_that_shrink_to_under_half_together_wait_for_force(cli, root):
    def save(*messages):
        for file in "ab":
            write(root / f"{file}.proto", "".join(f"message {file.upper()}{one} {{}}\n" for one in messages))

    save(1, 2, 3)
    cli.ok("register", "protobuf", "--files", ".")
    save(1)
    held = cli("register", "protobuf", "--files", ".")
    assert (held.code, "only 2 of the 6 assets" in held.err, len(cli.uris())) == (1, True, 6)
    with headwater.Client() as client:
        with pytest.raises(headwater.HeadwaterError, match="only 2 of the 6"):
            client.register(extract.protobuf("."))
        assert client.register(extract.protobuf("."), force=True, dry_run=True).changes
        assert client.register(extract.protobuf(".", force=True), dry_run=True).changes
    cli.ok("register", "protobuf", "--files", ".", "--force")
    assert len(cli.uris()) == 2


def test_a_spark_jobs_arguments_tell_its_runs_apart_but_for_dates(root):
    def known_as(arguments):
        job = extract.pyspark(root, spark_job_entrypoint=f"job.py {arguments}", csv_schema_file="tables.csv")
        return job.plan.inputs.names

    write(root / "job.py", "")
    assert known_as("--table a --day 2024-04-06") == known_as("--table a --day 2025-01-31T06:00:00Z")
    assert known_as("--table a --day 2024-04-06") != known_as("--table b --day 2024-04-06")
    assert "hunter2" not in known_as("--key hunter2")[0]
