import json
import random

from headwater.catalog.db.engine import Database
from tests.support.catalog import Catalog
from tests.support.extractors.openlineage import JOB, event, send


def pairs(graph):
    return {(edge["from"], edge["to"], edge["type"]) for edge in graph["edges"]}


def test_files_folders_and_globs_in_each_format(cli, tmp_path):
    (tmp_path / "in a folder").mkdir()
    (tmp_path / "in a folder/one.json").write_text(json.dumps(event(inputs=["a"]), indent=2), "utf-8-sig")
    (tmp_path / "array.json").write_text(json.dumps([event(inputs=[name]) for name in "bc"]), "utf-16")
    (tmp_path / "lines.log").write_text("".join(json.dumps(event(inputs=[name])) + "\r\n\r\n" for name in "de"))
    command = (
        "register",
        "openlineage",
        "--files",
        tmp_path / "in a folder",
        f"{tmp_path}/*.json {tmp_path}/lines.log",
    )
    assert "11 created (dry run" in cli.ok(*command, "--dry-run")
    assert cli.uris() == []
    cli.ok(*command)
    assert pairs(cli.export()) == {(f"s3://lake/{name}", JOB, "Data") for name in "abcde"}
    assert cli.ok(*command) == "No changes.\n"
    assert cli(*command, tmp_path / "missing").code == 2


def test_empty_failed_and_misdated_runs_erase_nothing_and_show_as_they_are(cli, tmp_path):
    def register(*events, flags=()):
        (tmp_path / "events.json").write_text(json.dumps(events))
        return cli.ok("register", "openlineage", "--files", tmp_path / "events.json", *flags)

    events = [event("COMPLETE", 1, "1", "a", "x"), event("COMPLETE", 2, "2"), event("FAIL", 3, "3", "a", "y")]
    register(events[0])
    assert register(events[1]) == "No changes.\n"
    register(events[2])
    lines = cli.ok("lineage", "s3://lake/a", "--downstream").splitlines()
    assert [line.split()[1] for line in lines if "(possible)" in line] == ["s3://lake/y"]
    assert "reaches 3 assets, 1 of them only possibly" in cli.ok("impact", "s3://lake/a")
    assert cli.ok("export", "--format", "dot").count("dashed") == 1
    manifests = register(*events, flags=("-o", "yaml"))
    assert manifests.count("possible: true") == 1
    cli.ok("validate", "-f", "-", stdin=manifests)

    later = [
        event("COMPLETE", 0, "4", "b", "z") | {"eventTime": "2099-01-01T00:00:00Z"},
        event("COMPLETE", 5, "5", "c", "w"),
    ]
    register(*later)
    assert pairs(cli.export()) == {("s3://lake/c", JOB, "Data"), (JOB, "s3://lake/w", "Data")}
    assert register(*later) == "No changes.\n"


def test_a_bad_event_is_named_by_file_and_line_and_nothing_is_stored(cli, tmp_path):
    good = json.dumps(event())
    (tmp_path / "a.jsonl").write_text(f'{good}\n\n{{"eventTime": "2025-01-01"}}\n{{oops\n')
    (tmp_path / "b.json").write_text(f"[\n{good},\n7\n]")
    result = cli("register", "openlineage", "--files", tmp_path)
    places = [line.removeprefix(f"{tmp_path}/").partition(": ")[0] for line in result.err.splitlines()]
    assert result.code == 1
    assert places == ["Error", "a.jsonl:3", "a.jsonl:4", "b.json:3"]
    assert cli.uris() == []


def test_public_events_from_airflow_spark_and_dbt(cli, public_data, tmp_path):
    folder = public_data / "openlineage"
    events = [json.loads(file.read_text()) for file in sorted(folder.glob("*/*.json"))]
    events += map(json.loads, (folder / "dbt/events_dbt.jsonl").read_text().splitlines())

    def job(named):
        if named["namespace"] == "airflow":
            return f"airflow://localhost:8080/{named['name']}"
        return f"job:{named['namespace'].replace('/', '%2F')}/{named['name']}"

    def uri(named):
        return {"file": "file://", "bigquery": "bigquery:"}.get(named["namespace"], named["namespace"] + "/") + named[
            "name"
        ]

    edges, mappings = set(), set()
    for sent in events:  # Every run in them completes, and every job runs once.
        edges |= {(uri(source), job(sent["job"]), "Data") for source in sent.get("inputs", ())}
        if parent := sent["run"].get("facets", {}).get("parent"):
            edges.add((job(parent["job"]), job(sent["job"]), "Trigger"))
        for output in sent.get("outputs", ()):
            edges.add((job(sent["job"]), uri(output), "Data"))
            for column, made in output["facets"].get("columnLineage", {}).get("fields", {}).items():
                for source in made["inputFields"]:
                    edges.add((uri(source), uri(output), "Data"))
                    for kind in [how["type"] for how in source["transformations"]] or ["DIRECT"]:
                        mappings.add((uri(source), source["field"], uri(output), column, kind))

    cli.ok("register", "openlineage", "--files", folder)
    graph = cli.export()
    assert pairs(graph) == edges
    assert {asset["uri"] for asset in graph["assets"]} == {end for edge in edges for end in edge[:2]}
    assert mappings == {
        (edge["from"], mapping["from"], edge["to"], mapping["to"], kind)
        for edge in graph["edges"]
        for field, kind in (("columns", "DIRECT"), ("indirectColumns", "INDIRECT"))
        for mapping in edge[field]
    }

    posted = Catalog(Database(f"sqlite:///{tmp_path}/posted.db"))
    posted.database.open()
    send(posted, *random.Random(1).sample(events, len(events)), workspace="default")
    posted.database.close()
    assert json.loads(cli.ok("export", "--format", "json", "--catalog", f"sqlite:///{tmp_path}/posted.db")) == graph

    manifests = cli.ok("register", "openlineage", "--files", folder, "-o", "yaml")
    assert manifests.count("kind: LineageLink") == len(edges)
    cli.ok("validate", "-f", "-", stdin=manifests)
