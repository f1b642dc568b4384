"""What is read around the folder of migrations. A Job's sparse checkout must give the same as a whole one."""

import os

import pytest

from dev.shell import run
from headwater.extractors.databases.extract import prepare
from headwater.extractors.databases.migrations.folder import find_project, read_project
from headwater.extractors.sdk.registry import load_extractor
from headwater.job.contract import GitTask
from headwater.job.fetch import check_out, project_files
from tests.support.extractors.migrations import refused, write_files

ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
MAIN = "app/src/main"
FILES = {
    "flyway.conf": "flyway.locations=filesystem:a/sql,filesystem:views",
    "c [1]/conf/flyway.toml": "",
    "e/flyway.conf": "flyway.locations=filesystem:e/sql,filesystem:e/views",
    **dict.fromkeys(("e/sql/V1__e.sql", "e/views/R__e.sql"), ""),
    "d/flyway.conf": "flyway.locations=filesystem:/flyway/sql",
    "supabase/config.toml": 'project_id = "a"',
    f"{MAIN}/resources/application.yml": "spring.flyway.schemas: yard",
    f"{MAIN}/resources/application-test.yml": "",
    **dict.fromkeys(
        ("a/sql/V1__a.sql", "views/R__v.sql", "b/sql/V1__b.sql", "c [1]/sql/V1__c.sql", "d/db/V1__d.sql"), ""
    ),
    **dict.fromkeys(("supabase/migrations/1_a.sql", "supabase/roles.sql", "supabase/seed.sql", "goose/1_a.sql"), ""),
    **{f"{MAIN}/{name}": "" for name in ("resources/db/migration/V1__a.sql", "java/db/migration/Fix.java")},
    **{f"{MAIN}/{name}": "" for name in ("kotlin/acme/V2__B.kt", "java/acme/App.java")},
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("repository"), FILES)
    (folder / "linked/sql").mkdir(parents=True)
    (folder / "linked/sql/V1__a.sql").touch()
    (folder / "linked/flyway.conf").symlink_to(write_files(tmp_path_factory.mktemp("outside"), {"a": ""}) / "a")
    for command in (["init", "--initial-branch=main"], ["add", "."], ["commit", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *command, cwd=folder, env=ENVIRONMENT)
    return folder


def fetched(repository, path, folder):
    source = GitTask(url=repository.as_uri(), ref="main", path=path)
    return project_files(source, folder, check_out(source, folder, ENVIRONMENT)[1], ENVIRONMENT)


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("a/sql", "a/sql/V1__a.sql flyway.conf views/R__v.sql"),
        ("b/sql", "V1__b.sql"),
        ("b/sql/V1__b.sql", "V1__b.sql"),
        ("goose", "1_a.sql"),
        ("c [1]/sql", "conf/flyway.toml sql/V1__c.sql"),
        ("e/sql", "flyway.conf sql/V1__e.sql views/R__e.sql"),
        ("d/db", "db/V1__d.sql flyway.conf"),
        ("supabase/migrations", "config.toml migrations/1_a.sql roles.sql"),
        (
            f"{MAIN}/resources/db/migration",
            "java/db/migration/Fix.java kotlin/acme/V2__B.kt resources/application-test.yml resources/application.yml "
            "resources/db/migration/V1__a.sql",
        ),
    ],
)
def test_the_command_and_the_job_read_the_same(repository, path, names, tmp_path):
    root, files = read_project(find_project(repository / "goose/.." / path))
    assert sorted(files) == names.split()
    assert all((root / name).is_file() for name in files)
    assert fetched(repository, path, tmp_path / "copy") == files


def test_a_job_follows_no_link_to_settings_outside_the_repository(repository, tmp_path):
    with refused(r"flyway.conf: is a link that leads out"):
        fetched(repository, "linked/sql", tmp_path / "copy")


def test_an_error_has_the_path_by_which_the_user_opens_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"db/flyway.conf": "", "db/sql/V1__a.sql": "\nDROP TABLE ${name}"}))
    flags = {"--host": "db", "--db": "shop", "--proxy-host": "127.0.0.1", "--migrations": "db/sql"}
    with refused("needs a value") as raised:
        prepare(load_extractor("postgres").options.parse(flags, "command"))
    assert (str(raised.value.path), raised.value.line) == ("db/sql/V1__a.sql", 2)
