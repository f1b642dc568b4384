from pathlib import Path

import pytest

from headwater.extractors.sdk.git import file_url, find_repository, remote_address
from headwater.model.errors import UsageError
from tests.support.extractors.checkouts import git, new_checkout, write

SPELLINGS = {
    "github.com/acme/shop": [
        "git@github.com:acme/shop.git",
        "https://GitHub.com/acme/shop/",
        "https://x-access-token:hunter2@github.com/acme/shop.git",
        "https://me:hun/ter@2@github.com/acme/shop?token=hunter2",
        "ssh://git@ssh.github.com:443/acme/shop.git",
        "github.com/acme/shop",
        "git@github.com-work:acme/shop.git",
        "https://github.com/acme/shop/tree/main/proto",
    ],
    "gitlab.com/acme/eu/shop": ["git@gitlab.com:acme/eu/shop.git", "https://gitlab.com/acme/eu/shop/-/tree/main"],
    "git.acme.io/data/eu/shop": ["ssh://git@git.acme.io:2222/data/eu/shop.git", "http://git.acme.io:8080/data/eu/shop"],
    "git.acme.io/data/shop": ["ssh://git@git.acme.io:7999/data/shop.git", "https://git.acme.io/scm/data/shop.git"],
    "dev.azure.com/acme/My Data/shop": [
        "git@ssh.dev.azure.com:v3/acme/My%20Data/shop",
        "https://acme@dev.azure.com/acme/My%20Data/_git/shop",
        "https://acme.visualstudio.com/My%20Data/_git/shop",
    ],
}


@pytest.mark.parametrize("address", SPELLINGS)
def test_every_spelling_of_a_remote_gives_one_address(address):
    assert set(map(remote_address, SPELLINGS[address])) == {address}


@pytest.mark.parametrize(
    "url", ["/srv/git/shop", "../shop", "file:///srv/shop", "C:/shop", "shop", "https://me:hunter2@github.com"]
)
def test_a_remote_without_host_and_path_is_refused(url):
    with pytest.raises(UsageError, match="--repository") as refused:
        remote_address(url)
    assert "hunter2" not in str(refused.value)


def test_links_follow_the_hosts_layout():
    assert file_url("gitlab.com/a/b", "c d#.avsc", 3) == "https://gitlab.com/a/b/blob/HEAD/c%20d%23.avsc#L3"
    assert file_url("bitbucket.org/a/b", "c", 3) == "https://bitbucket.org/a/b/src/HEAD/c#lines-3"
    assert file_url("dev.azure.com/a/b/c", "d", None) == "https://dev.azure.com/a/b/_git/c?path=/d"


def test_the_uri_is_the_same_from_any_folder(tmp_path, monkeypatch):
    file = write(new_checkout(tmp_path / "shop") / "a/b.avsc", "")
    (tmp_path / "link").symlink_to(file.parent)
    monkeypatch.chdir(file.parent)
    uris = {find_repository([path]).uri("avro", path, "B") for path in (file, Path("b.avsc"), tmp_path / "link/b.avsc")}
    assert uris == {"avro://github.com/acme/shop/a/b.avsc:B"}


def test_a_host_that_may_be_an_alias_gets_a_note(tmp_path):
    file = write(new_checkout(tmp_path, "git@work:acme/shop.git") / "a.avsc", "")
    assert "--repository" in find_repository([file]).notes[0]
    assert not find_repository([file], "https://github.com/acme/shop").notes


def test_without_a_remote_the_repository_must_be_named(tmp_path):
    for folder in (new_checkout(tmp_path / "local", remote=None), tmp_path / "plain"):
        with pytest.raises(UsageError, match="--repository"):
            find_repository([write(folder / "a.avsc", "")])


def test_outside_a_checkout_only_the_working_directory_is_trusted_as_the_root(tmp_path, monkeypatch):
    file = write(tmp_path / "export/a/b.avsc", "")
    guessed = find_repository([file], "https://host/a")
    assert guessed.path_of(file) == "b.avsc"
    assert guessed.deleted(["c.avsc"]) == []
    assert len(guessed.notes) == 1
    monkeypatch.chdir(tmp_path / "export")
    known = find_repository([file], "https://host/a")
    assert known.path_of(file) == "a/b.avsc"
    assert known.deleted(["c.avsc"]) == ["c.avsc"]
    assert not known.notes


def test_what_a_checkout_only_leaves_out_is_not_gone(tmp_path):
    root = new_checkout(tmp_path)
    files = [write(root / name, "") for name in ("in/a", "in/deleted", "out/b")]
    git(root, "add", "in", "out")
    git(root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    git(root, "commit", "-m", "Add")
    git(root, "sparse-checkout", "set", "in")
    files[1].unlink()
    assert not files[2].exists()
    assert find_repository(files[:1]).deleted(["in/a", "in/deleted", "out/b", "out/c", "module/d"]) == [
        "in/deleted",
        "out/c",
    ]
