"""A run replaces only what it has read: of streaming jobs' files here, which each are a registration."""

import os
import shutil

import pytest

from headwater import api, extract
from headwater.client import ApiClient
from tests.support.extractors.checkouts import git, new_checkout, write
from tests.support.extractors.running import run
from tests.support.extractors.scans import routes

KAFKA = "kafka://broker:9092"


def table(name):
    return (
        f"CREATE TABLE {name} (id INT) WITH ('connector' = 'kafka', 'topic' = '{name}', "
        "'properties.bootstrap.servers' = 'broker:9092');\n"
    )


def job(name):
    return f"SET 'pipeline.name' = '{name}';\nINSERT INTO {name}_out SELECT id FROM {name}_in;\n"


class Flink:
    flags, suffix = ("flink",), ".sql"

    def content(self, name):
        return table(f"{name}_in") + table(f"{name}_out") + job(name)

    def extractor(self, files):
        return extract.flink(files=files)


class Connect:
    flags, suffix = ("kafka-connect", "--kafka", KAFKA), ".json"

    def content(self, name, url="http://search:9200"):
        settings = {"connector.class": "OpensearchSinkConnector", "topics": f"{name}_in", "connection.url": url}
        return {"name": name, "config": settings}

    def extractor(self, files):
        return extract.kafka_connect(files=files, kafka=KAFKA)


class Files:
    def __init__(self, kind, cli, root):
        self.kind, self.cli, self.root = kind, cli, root

    def write(self, path, name=None):
        return write(self.root / f"{path}{self.kind.suffix}", self.kind.content(name or path.rpartition("/")[2]))

    def run(self, verb, *arguments):
        return self.cli(verb, *self.kind.flags, "--files", *arguments)

    def register(self, *arguments):
        return self.cli.ok("register", *self.kind.flags, "--files", *arguments)

    def pipelines(self):
        """Those that still have the route from their input."""
        listed = {uri.rpartition("/")[2] for uri in self.cli.uris("--type", "Pipeline")}
        assert {source.rpartition("/")[2] for source, _ in routes(self.cli)} == {f"{name}_in" for name in listed}
        return listed

    def declarers(self):
        export = self.cli.export()
        shown = (self.cli.json("show", asset["uri"]) for asset in export["assets"] if asset["type"] == "Pipeline")
        return sorted(declarer["name"] for asset in shown for declarer in asset["declarers"])


@pytest.fixture(params=[Flink(), Connect()], ids=["flink", "kafka-connect"])
def kind(request):
    return request.param


@pytest.fixture(params=["in Git", "outside Git"])
def files(request, kind, cli, tmp_path, monkeypatch):
    root = tmp_path / "shop"
    root.mkdir()
    if request.param == "in Git":
        new_checkout(root)
    monkeypatch.chdir(root)
    return Files(kind, cli, root)


@pytest.fixture
def checkout(kind, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(new_checkout(tmp_path / "shop"))
    return Files(kind, cli, tmp_path / "shop")


def test_folders_that_are_registered_apart_both_stay(files):
    files.write("one/a")
    files.write("two/b")
    files.register("one")
    files.register("two")
    assert files.pipelines() == {"a", "b"}
    assert files.cli.json("check", *files.kind.flags, "--files", "two")["changes"] == []


def test_deleted_files_go_without_force_and_so_does_the_last(files):
    a, b, c, _ = map(files.write, ("one/a", "one/b", "one/c", "two/d"))
    files.register("one", "two")
    a.unlink()
    b.unlink()
    files.register("one")
    assert files.pipelines() == {"c", "d"}
    c.unlink()
    checked = files.run("check", f"one/*{files.kind.suffix}")
    assert (checked.code, "/c" in checked.out) == (1, True)
    files.register(f"one/*{files.kind.suffix}")
    assert files.pipelines() == {"d"}
    shutil.rmtree("two")
    files.register("two")
    assert files.pipelines() == set()


def test_a_mistyped_path_is_an_error_and_erases_nothing(files):
    gone, _ = files.write("one/a"), files.write("one/b")
    files.register("one")
    gone.unlink()
    for given in (["onw"], ["one/*.sqk"], ["one", "onw"]):
        for verb in ("register", "check"):
            result = files.run(verb, *given)
            assert (result.code, f"found no file at {given[-1]}" in result.err) == (2, True)
    assert files.pipelines() == {"a", "b"}


def test_a_moved_file_leaves_no_twin(files):
    files.write("one/a")
    files.register("one")
    (files.root / "one").rename(files.root / "uno")
    assert files.run("check", "uno").code == 0
    files.register("uno")
    (declarer,) = files.declarers()
    assert declarer.endswith(f"uno/a{files.kind.suffix}")


def test_two_repositories_may_have_the_same_paths(checkout, tmp_path):
    other = Files(checkout.kind, checkout.cli, new_checkout(tmp_path / "other", "https://github.com/acme/other"))
    checkout.register(checkout.write("jobs/main", "a"))
    other.register(other.write("jobs/main", "b"))
    assert checkout.pipelines() == {"a", "b"}


def test_what_a_sparse_shallow_clone_lacks_stays_and_what_it_deleted_goes(checkout, tmp_path):
    for path in ("one/a", "one/b", "two/c", "built/d"):
        checkout.write(path)
    write(checkout.root / ".gitignore", "built/\n")
    checkout.register("one", "two", "built")
    (checkout.root / f"one/b{checkout.kind.suffix}").unlink()
    git(checkout.root, "add", ".")
    git(checkout.root, "commit", "-m", "Add")
    git(tmp_path, "clone", "--depth=1", "--sparse", f"file://{checkout.root}", "clone")
    git(tmp_path / "clone", "sparse-checkout", "set", "one")
    git(tmp_path / "clone", "remote", "set-url", "origin", "https://github.com/acme/shop")
    checkout.register(tmp_path / "clone/one")
    assert checkout.run("register", tmp_path / "clone/two").code == 2
    assert checkout.pipelines() == {"a", "c", "d"}


def commit(root, day):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", f"2024-01-{day:02}T00:00:00Z")
        git(root, "add", ".")
        git(root, "commit", "-m", "Change")


def clone(files, name, *flags):
    git(files.root.parent, "clone", *flags, f"file://{files.root}", name)
    git(files.root.parent / name, "remote", "set-url", "origin", "https://github.com/acme/shop")
    return files.root.parent / name


@pytest.mark.parametrize("flags", [(), ("--depth=1",)])
def test_a_clone_of_an_older_commit_keeps_another_folders_new_file(checkout, flags):
    checkout.write("two/b")
    commit(checkout.root, 1)
    older = clone(checkout, "older", *flags)
    added = checkout.write("one/a")
    commit(checkout.root, 2)
    checkout.register("one")
    assert checkout.run("check", older / "two", "--allow", "no-baseline").code == 0
    checkout.register(older / "two")
    assert checkout.pipelines() == {"a", "b"}
    added.unlink()
    commit(checkout.root, 3)
    checkout.register(clone(checkout, "newer", *flags) / "two")
    assert checkout.pipelines() == {"b"}


def test_a_newer_branch_keeps_another_folders_file_that_it_never_had(checkout):
    checkout.write("two/b")
    commit(checkout.root, 1)
    checkout.write("one/a")
    commit(checkout.root, 2)
    checkout.register("one")
    git(checkout.root, "switch", "--create", "other", "HEAD~")
    checkout.write("two/c")
    commit(checkout.root, 3)
    checkout.register("two")
    assert checkout.pipelines() == {"a", "b", "c"}


def test_a_deleted_file_goes_though_its_commit_was_rewritten(checkout):
    gone, _ = checkout.write("one/[a] é", "a"), checkout.write("two/b")
    commit(checkout.root, 2)
    checkout.register(".")
    git(checkout.root, "commit", "--amend", "-m", "Reworded")
    gone.unlink()
    commit(checkout.root, 1)
    checkout.register("two")
    assert checkout.pipelines() == {"b"}


def test_a_file_that_another_job_generated_stays_until_its_folder_is_read(checkout):
    checkout.write("two/b")
    commit(checkout.root, 1)
    checkout.write("rendered/a")
    checkout.register("rendered")
    checkout.register(clone(checkout, "clone", "--depth=1") / "two")
    assert checkout.pipelines() == {"a", "b"}
    (checkout.root / "rendered").rename(checkout.root / "out")
    checkout.register("out")
    assert len(checkout.declarers()) == 2
    shutil.rmtree("out")
    checkout.register("out")
    assert checkout.pipelines() == {"b"}


def test_a_link_whose_target_is_missing_is_not_deleted(files, tmp_path):
    files.write("one/a")
    link = files.write("one/b")
    link.symlink_to(target := link.rename(tmp_path / link.name))
    files.register("one")
    target.unlink()
    files.register("one")
    assert files.pipelines() == {"a", "b"}


def test_an_export_or_a_renamed_repository_leaves_no_twin_and_takes_no_other_file(checkout, tmp_path):
    checkout.register(checkout.write("one/a"), other := checkout.write("one/b"))
    other.unlink()
    git(checkout.root, "remote", "set-url", "origin", "https://github.com/acme/store")
    for place in (checkout.root, shutil.copytree("one", tmp_path / "export/one").parent, checkout.root):
        assert checkout.run("check", place / "one").code == 0
        checkout.register(place / "one")
        assert (checkout.pipelines(), len(checkout.declarers())) == ({"a", "b"}, 2)


def test_a_file_that_a_new_build_folder_lacks_goes(kind, cli, tmp_path):
    files = Files(kind, cli, tmp_path / "build-1")
    for path in ("jobs/a", "jobs/b", "jobs/more/c", "other/d"):
        files.write(path)
    files.register(files.root)
    files.root = files.root.rename(tmp_path / "build-2")
    shutil.rmtree(files.root / "jobs/more")
    shutil.rmtree(files.root / "other")
    files.register(files.root / "jobs")
    assert (files.pipelines(), len(files.declarers())) == ({"a", "b", "d"}, 3)


def test_names_that_are_not_included_stay_and_excluded_ones_go(checkout):
    parts = [checkout.kind.content(name) for name in ("a1", "a2", "b")]
    file = write(checkout.root / f"all{checkout.kind.suffix}", parts if isinstance(parts[0], dict) else "".join(parts))
    checkout.register(file, "--include", "a*")
    checkout.register(file, "--include", "b*")
    assert checkout.pipelines() == {"a1", "a2", "b"}
    assert checkout.run("check", file, "--include", "b*").code == 0
    checkout.register(file, "--include", "a*", "--exclude", "a2")
    assert checkout.pipelines() == {"a1", "b"}


@pytest.mark.parametrize("name", [(), ("--name", "all")])
def test_an_emptied_file_erases_nothing(checkout, name):
    emptied, _, _ = map(checkout.write, "abc")
    checkout.register(".", *name)
    emptied.write_text("\n")
    result = checkout.run("register", ".", *name)
    assert (result.code > 0, emptied.name in result.err) == (True, True)
    assert checkout.pipelines() == {"a", "b", "c"}


def test_a_file_that_is_cut_anywhere_erases_nothing(checkout):
    cut, _, _ = map(checkout.write, "abc")
    checkout.register(".")
    whole = cut.read_text()
    for length in range(len(whole) - 2, 0, -13):
        cut.write_text(whole[:length])
        checkout.run("register", ".")
        assert any(source == f"{KAFKA}/a_in" for source, _ in routes(checkout.cli)), whole[:length]
        cut.write_text(whole)
        checkout.register(".")


def test_what_one_name_held_of_all_files_is_taken_over_as_it_is_read_again(files):
    """That is how release 0.1.0 stored them."""
    files.write("one/a")
    files.write("two/b")
    extractor = files.kind.extractor(["one", "two"])
    fields = {"workspace": "default", "type": extractor.spec.name, "name": extractor.plan.name, "scan": api.Scan()}
    old = api.Registration(**fields, declaration=run(extractor).declaration)
    with ApiClient(os.environ["HEADWATER_CATALOG"], None) as client:
        client.register(old)
    assert files.run("check", "one").code == 0
    assert "from files that were not read" in files.run("register", "one").err
    assert files.pipelines() == {"a", "b"}
    assert [name == old.declarer.key for name in files.declarers()].count(True) == 1
    files.register("two")
    assert len(files.declarers()) == 2
    assert files.cli("retract", old.declarer.key).code != 0


@pytest.mark.parametrize("kind", [Flink()])
def test_a_job_keeps_the_tables_of_an_init_script_that_is_left_out(checkout):
    init = write(checkout.root / "init.sql", table("a_in") + table("a_out"))
    write(checkout.root / "a.sql", job("a"))
    checkout.register(".")
    before = routes(checkout.cli)
    checkout.register("a.sql")
    assert routes(checkout.cli) == before == {(f"{KAFKA}/a_in", f"{KAFKA}/a_out"): {("id", "id")}}
    init.unlink()
    for _ in range(2):
        checkout.register("a.sql")
        (hit,) = (
            one for one in checkout.cli.json("impact", f"{KAFKA}/a_in")["hits"] if one["uri"].endswith("9092/a_out")
        )
        assert not hit["certain"]


@pytest.mark.parametrize("kind", [Connect()])
def test_a_connector_that_can_no_longer_be_followed_keeps_its_lineage_as_possible(checkout):
    def index_is_certain():
        hits = checkout.cli.json("impact", f"{KAFKA}/a_in")["hits"]
        return {hit["uri"]: hit["certain"] for hit in hits}["opensearch://search:9200/a_in"]

    file = checkout.write("a")
    checkout.register(file)
    checkout.register(write(file, checkout.kind.content("a", url="${env:SEARCH}")))
    assert not index_is_certain()
    checkout.register(checkout.write("a"))
    assert index_is_certain()
