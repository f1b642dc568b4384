import pytest

from headwater.extractors.databases.migrations.folder import find_project, read_project
from tests.support.extractors.migrations import plan, refused


def sqitch_plan(*entries, project="shop"):
    lines = [f"{entry} 2024-05-06T07:08:09Z Ana <ana@example.com> # A note" for entry in entries]
    return "\n".join([f"%project={project}", "", *lines, ""])


def ran(files, engine="postgres", **recipe):
    return [step.file for step in plan(files, engine, **recipe).steps if not step.joins and step.file in files]


def test_a_project_that_is_needed_runs_first():
    files = {
        "shop/sqitch.plan": sqitch_plan("orders [users:people]"),
        "shop/deploy/orders.sql": "",
        "users/sqitch.plan": sqitch_plan("people", project="users"),
        "users/deploy/people.sql": "",
    }
    assert (ran(files), plan(files).notes) == (["users/deploy/people.sql", "shop/deploy/orders.sql"], [])


def test_a_project_that_is_not_there_is_noted_unless_the_bootstrap_stands_for_it():
    files = {"sqitch.plan": sqitch_plan("orders [users:people]"), "deploy/orders.sql": ""}
    assert "needs the project users, which is not here" in plan(files).notes[0]
    assert plan(files, bootstrap={"sql": "create table people ()"}).notes == []


def test_without_settings_the_folder_of_the_engine_is_chosen():
    files = {f"{engine}/sqitch.plan": sqitch_plan("a") for engine in ("mysql", "pg", "sqlite")}
    files |= {f"{engine}/deploy/a.sql": "" for engine in ("mysql", "pg", "sqlite")}
    assert (ran(files), ran(files, "mariadb")) == (["pg/deploy/a.sql"], ["mysql/deploy/a.sql"])


def test_the_keys_of_a_config_map_need_no_folders():
    assert ran({"sqitch.plan": sqitch_plan("b", "a"), "a.sql": "", "b.sql": ""}) == ["b.sql", "a.sql"]


def test_placeholders_choose_a_target_and_win_over_its_variables():
    files = {
        "sqitch.conf": '[target "eu"]\r\n\tdeploy_dir = eu\r\n[target "eu.variables"]\r\n\ta = 1\r\n\tb = 2\r\n',
        "sqitch.plan": "\ufeff" + sqitch_plan("a").replace("\n", "\r\n"),
        "eu/a.sql": "select :a, :b",
    }
    assert plan(files, placeholders={"sqitch.target": "eu", "b": "3"}).steps[0].sql == "select 1, 3"
    with refused("sqitch.conf: has no target us"):
        plan(files, placeholders={"sqitch.target": "us"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"sqitch.plan": sqitch_plan("a", "b")}, "sqitch.plan:4: the script deploy/b.sql is not among"),
        ({"sqitch.plan": sqitch_plan("a", "@v1", "a")}, "sqitch.plan:3: the script deploy/a@v1.sql is not among"),
        ({"sqitch.plan": sqitch_plan("a", "a")}, "sqitch.plan:4: a is on line 3 too, with no tag between"),
        ({"sqitch.plan": sqitch_plan("a [b]", "b")}, "sqitch.plan:3: a needs b, which does not come before it"),
        ({"sqitch.plan": sqitch_plan("a", "b [!a]")}, "sqitch.plan:4: b conflicts with a"),
        ({"sqitch.plan": sqitch_plan("a", "@v1", "-a")}, "sqitch.plan:5: a change that reverts is not supported"),
        ({"sqitch.plan": sqitch_plan("a") + "<<<<<<< HEAD"}, "sqitch.plan:4: is not a change"),
        ({"sqitch.plan": ""}, "has no %project pragma"),
        ({"sqitch.conf": "[core]\ntop_dir = ../db"}, r"its plan for pg, \.\./db/sqitch.plan, is not among"),
        ({"sqitch.conf": "[include]\npath = more.conf"}, r"sqitch.conf:1: \[include\] is not supported"),
        ({"sqitch.conf": '[core]\ntop_dir = "db'}, "sqitch.conf:2: is neither a section nor a setting"),
        ({"sqitch.plan": sqitch_plan("a"), "deploy/a.sql": "\n\\ir ../../b.sql"}, "a.sql:2: reads ../../b.sql, which"),
        ({"sqitch.plan": sqitch_plan("a"), "deploy/a.sql": "\\ir a.sql"}, "a.sql:1: reads a.sql in a loop"),
        ({"a/sqitch.plan": sqitch_plan(), "b/sqitch.plan": sqitch_plan(project="b")}, "several Sqitch projects"),
    ],
)
def test_refusals(files, message):
    with refused(message):
        plan({"deploy/a.sql": ""} | files)


def test_settings_above_the_folder_count_if_they_name_its_plan(tmp_path):
    (tmp_path / "db/deploy").mkdir(parents=True)
    (tmp_path / "db/sqitch.plan").write_text(sqitch_plan("a"))
    (tmp_path / "db/deploy/a.ddl").touch()
    (tmp_path / "sqitch.conf").write_text("[core]\ntop_dir = db\nextension = ddl")
    assert ran(read_project(find_project(tmp_path / "db", tmp_path))[1]) == ["db/deploy/a.ddl"]
