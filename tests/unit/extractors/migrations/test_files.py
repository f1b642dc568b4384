import pytest

from headwater.extractors.databases.migrations.folder import MAX_MEBIBYTES, read_folder
from tests.support.extractors.migrations import refused


def test_links_are_followed_and_hidden_files_left_out(tmp_path):
    (tmp_path / "..data/sub").mkdir(parents=True)
    (tmp_path / "..data/sub/1.sql").write_text("x")
    (tmp_path / "sub").symlink_to("..data/sub")
    assert read_folder(tmp_path, within=tmp_path) == {"sub/1.sql": b"x"}
    assert read_folder(tmp_path / "sub/1.sql") == {"1.sql": b"x"}


@pytest.mark.parametrize(
    ("target", "complaint"),
    [(".", "a folder that holds it"), ("link", "leads nowhere"), ("gone", "leads nowhere"), ("../x", "leads out")],
)
def test_a_bad_link_is_refused(tmp_path, target, complaint):
    (tmp_path / "x").touch()
    (folder := tmp_path / "migrations").mkdir()
    (folder / "link").symlink_to(target)
    with refused(f"link: .*{complaint}"):
        read_folder(folder, within=folder)


def test_too_much_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "1.sql").open("wb") as file:
        file.truncate(MAX_MEBIBYTES * 2**20 + 1)
    with refused("over 64 MiB"):
        read_folder(tmp_path)
    (tmp_path / "1.sql").write_text("")
    (tmp_path / "2.sql").write_text("")
    monkeypatch.setattr("headwater.extractors.databases.migrations.folder.MAX_FILES", 1)
    with refused("over 1 files"):
        read_folder(tmp_path)
