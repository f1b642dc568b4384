import json

import pytest

from dev import ROOT
from headwater.resources.files import MAX_FILE_BYTES, read_manifests
from tests.support import manifest_cases as cases
from tests.support.manifests import as_yaml, config_map, data_asset, workspace


def problems(cli, content):
    result = cli("validate", "-f", "-", "-o", "json", stdin=content)
    assert result.code == 1
    return json.loads(result.out)["problems"]


@pytest.mark.parametrize("name", cases.ACCEPTED)
def test_accepted(cli, name):
    assert cli.json("validate", "-f", "-", stdin=cases.ACCEPTED[name])["valid"] == 1


@pytest.mark.parametrize("name", cases.REFUSED)
def test_a_refusal_names_the_line_the_field_and_the_fix(cli, name):
    content, line, field, fix = cases.REFUSED[name]
    (problem,) = problems(cli, content)
    assert (problem["line"], problem["field"]) == (line, field)
    assert fix in problem["message"]
    assert "hunter2" not in problem["message"]


def test_all_errors_in_all_files_are_reported_at_once(cli, tmp_path):
    (tmp_path / "a.yaml").write_text(
        cases.text("uri: nope\ntagz: []") + "---\n" + cases.link("from: x:a\nto: x:a\ntype: X")
    )
    (tmp_path / "b.yml").write_text("kind: [unclosed\n")
    result = cli("validate", "-f", tmp_path)

    places = [line.removeprefix(f"{tmp_path}/").split(": ")[0] for line in result.out.splitlines()]
    assert places == ["a.yaml:6", "a.yaml:7", "a.yaml:15", "a.yaml:16", "b.yml:2", "5 problems, 0 valid manifests."]
    assert result.code == 1


def test_a_duplicate_column_is_reported_beside_other_faults_in_the_same_list(cli):
    found = problems(cli, cases.asset("schema:\n  columns:\n    - {name: a, typ: x}\n    - {name: a}"))
    assert [problem["field"] for problem in found] == ["spec.schema.columns[0].typ", "spec.schema.columns[1].name"]


def test_lists_are_opened_and_other_groups_skipped(cli):
    foreign = {"apiVersion": "tekton.dev/v1", "kind": "Workspace", "metadata": {"name": "x"}}
    bundle = {"apiVersion": "v1", "kind": "List", "items": [workspace(), config_map({}), foreign]}
    content = "---\n# Only a comment.\n---\n" + as_yaml(bundle, data_asset())
    assert cli.json("validate", "-f", "-", stdin=content) == {"valid": 2, "skipped": 2, "problems": []}
    assert "skipped a Workspace of tekton.dev/v1" in cli("apply", "-f", "-", stdin=content).err


def test_a_folder_is_read_to_any_depth_without_hidden_and_foreign_files(tmp_path):
    files = {"a/b/one.yaml": as_yaml(workspace()), "two.json": json.dumps(data_asset(), indent="\t")}
    files |= dict.fromkeys([".git/x.yaml", "README.md", "kustomization.yaml"], "resources: [a]")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    reading = read_manifests([str(tmp_path)])
    assert list(map(str, reading.manifests)) == ["Workspace/default/shop", "DataAsset/default/orders"]
    assert reading.problems == []


def test_json_with_escaped_emoji_is_read(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(data_asset(description="🚲")))
    assert read_manifests([str(tmp_path)]).manifests[0].spec.description == "🚲"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding, newline):
    content = cases.asset("description: |\n  Größe\n  日本語") + "---\n" + as_yaml(workspace())
    (tmp_path / "clean.yaml").write_text(content, encoding="utf-8")
    (tmp_path / "saved.yaml").write_text(content, encoding=encoding, newline=newline)
    clean, saved = (read_manifests([str(tmp_path / name)]).manifests for name in ("clean.yaml", "saved.yaml"))
    assert saved == clean
    assert saved[0].spec.description == "Größe\n日本語\n"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        pytest.param(BOMB, "aliases expand", id="alias bomb"),
        pytest.param("a: &a [*a]", "aliases expand", id="endless alias"),
        pytest.param("- " * 100_000, "nest deeper than 64", id="nesting"),
        pytest.param("[" * 100_000, "nest", id="nesting in brackets"),
        pytest.param(b"#" * (MAX_FILE_BYTES + 1), "larger than 64 MiB", id="large file"),
        pytest.param(cases.asset("description: " + "x" * 2_000_000), "larger than 1536 KiB", id="large object"),
        pytest.param(cases.asset("description: Größe").encode("latin-1"), "save the file as UTF-8", id="Latin-1"),
        pytest.param(cases.asset("tags: [a]\ntags: [b]"), "given twice", id="duplicate key"),
        pytest.param(cases.asset("properties: {a: .nan}"), "no such number", id="NaN"),
        pytest.param(cases.asset("description: {{ .Values.text }}"), "template", id="template"),
        pytest.param(as_yaml(workspace(), workspace()), "also defined at <stdin>:1", id="duplicate object"),
        pytest.param("just some text", "not a Kubernetes object", id="no object"),
    ],
)
def test_unreadable_input_is_refused_with_the_cause(cli, content, complaint):
    (problem,) = problems(cli, content)
    assert complaint in problem["message"]


def test_empty_input_is_not_success(cli):
    assert cli("validate", "-f", "-").code == 1


def test_a_missing_file_is_wrong_usage(cli, tmp_path):
    result = cli("validate", "-f", tmp_path / "nothing.yaml")
    assert result.code == 2
    assert "No such file" in result.err


def test_the_examples_in_the_docs_are_valid(cli):
    blocks = [
        block.partition("```")[0]
        for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
        for block in page.read_text().split("```yaml\n")[1:]
        if block.startswith("apiVersion: headwater.dev")
    ]
    assert len(blocks) >= 5
    for block in blocks:
        cli.ok("validate", "-f", "-", stdin=block)
