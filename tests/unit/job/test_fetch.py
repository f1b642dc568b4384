import os

import pytest

from dev.shell import run
from headwater.job.contract import GitTask
from headwater.job.fetch import check_out, remote_commit, submodule_notes
from headwater.model.errors import UnavailableError

ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Each ref has a commit of its own."""
    folder = tmp_path_factory.mktemp("repository")

    def git(*arguments):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments, cwd=folder, env=ENVIRONMENT)

    git("init", "--initial-branch=main")
    for name in ("db", "web"):
        (folder / name).mkdir()
        (folder / name / "1.sql").touch()
    git("add", ".")
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},db/shared")
    refs = (["branch", "a/main"], ["branch", "both"], ["tag", "both"], ["tag", "-m", "Annotated", "v1"])
    for command in (*refs, ["update-ref", "refs/pull/7/head", "HEAD"], ["status"]):
        git("commit", "--allow-empty", "-m", " ".join(command))
        git(*command)
    return folder.as_uri()


@pytest.mark.parametrize("ref", ["HEAD", "main", "a/main", "both", "heads/both", "v1", "refs/tags/v1", "pull/7/head"])
def test_a_poll_finds_the_commit_that_a_run_would_fetch(url, ref, tmp_path):
    source = GitTask(url=url, ref=ref, path=".")
    assert remote_commit(source, tmp_path, ENVIRONMENT) == check_out(source, tmp_path / "copy", ENVIRONMENT)[0]


@pytest.mark.parametrize(("path", "missing"), [(".", ["db/shared"]), ("/db/", ["db/shared"]), ("web", [])])
def test_a_submodule_among_the_files_gets_a_note(url, path, missing, tmp_path):
    source = GitTask(url=url, ref="main", path=path)
    check_out(source, tmp_path / "copy", ENVIRONMENT)
    assert [note.split()[0] for note in submodule_notes(source, tmp_path / "copy", ENVIRONMENT)] == missing


def test_a_poll_does_not_take_the_end_of_another_refs_name(url, tmp_path):
    with pytest.raises(UnavailableError, match="there is no branch, tag or whole commit id head"):
        remote_commit(GitTask(url=url, ref="head", path="."), tmp_path, ENVIRONMENT)
