"""Liquibase's and Sqitch's files, through the commands."""

import json

import pytest

FIRST = "--liquibase formatted sql\n--changeset ana:1\ncreate table ships (id int, hull text);\n"
PLANNED = "2024-05-06T07:08:09Z Ana <ana@example.com>"


@pytest.fixture
def run(cli, postgres, psql_on_path, tmp_path_factory):
    def command(verb, files, *flags):
        folder = tmp_path_factory.mktemp("migrations")
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", postgres.port, "--proxy-db", postgres.create_database()]
        return cli(verb, "postgres", "--host", "db", "--db", "shop", *proxy, "--migrations", folder, *flags)

    return command


def columns(cli):
    return {
        asset["uri"].rpartition(".")[2]: [column["name"] for column in asset["schema"]["columns"]]
        for asset in cli.export()["assets"]
        if asset.get("schema")
    }


def test_only_the_changesets_for_the_engine_run(run):
    change = (
        "--changeset ana:2 dbms:postgresql\nalter table ships drop column hull;\n"
        "--changeset ana:3 dbms:h2\nalter table ships add column hull text;\n"
    )
    assert run("register", {"changelog.sql": FIRST}).code == 0
    assert "✅" in run("check", {"changelog.sql": FIRST}, "-o", "markdown").out

    result = run("check", {"changelog.sql": FIRST + change}, "-o", "json")

    assert result.code == 1
    assert [(each["kind"], each["column"]) for each in json.loads(result.out)["changes"]] == [
        ("column-dropped", "hull")
    ]


def test_a_changeset_with_another_delimiter_or_with_none(run, cli):
    more = (
        "--changeset ana:2 endDelimiter:/\nalter table ships add a int\n/\nalter table ships add b int\n/\n"
        "--changeset ana:3\nalter table ships add c int\n--changeset ana:4\nalter table ships add d int"
    )
    assert run("register", {"1_ships.sql": FIRST + more}).code == 0
    assert columns(cli) == {"ships": ["id", "hull", "a", "b", "c", "d"]}


def test_sqitch_runs_in_the_order_of_its_plan(run, cli):
    files = {
        "sqitch.plan": f"%project=shop\n\nships {PLANNED}\nanchors [ships] {PLANNED}\n",
        "deploy/anchors.sql": "alter table ships add anchor int;",
        "deploy/ships.sql": "create table ships (id int);",
        "revert/ships.sql": "drop table ships;",
        "verify/ships.sql": "select 1/0;",
    }
    assert run("register", files).code == 0
    assert columns(cli) == {"ships": ["id", "anchor"]}
    assert "✅" in run("check", files, "-o", "markdown").out


XML = """<databaseChangeLog>
<changeSet id="1" author="ana">
  <createTable tableName="ships"><column name="id" type="int"/></createTable>
  {}
</changeSet></databaseChangeLog>"""


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.sql": FIRST + "--changeset ana:2\n--comment x\nselect 1;\ndrop table boats;"}, 'a.sql:7: table "boats"'),
        (
            {"a.sql": FIRST + "--changeset ana:2\n--precondition-table-exists table:boats\nselect 1;"},
            "a.sql:4: precondition does not hold",
        ),
        (
            {
                "a.sql": FIRST
                + "--changeset a:2\n--preconditions onFail:CONTINUE\n--precondition-sql-check 0 select x\n1"
            },
            'a.sql:4: column "x" does not exist',
        ),
        ({"a.xml": XML.format('\n<dropTable tableName="boats"/>')}, 'a.xml:5: table "boats"'),
        ({"a.xml": XML.format("<sql>select 1; -- One\n\ndrop table boats</sql>")}, 'a.xml:6: table "boats"'),
        ({"a.xml": XML.format('<sqlFile path="b.sql"/>'), "b.sql": "\ndrop table boats"}, 'b.sql:2: table "boats"'),
        (
            {"a.xml": XML.format('<customChange class="com.acme.Fix"/>')},
            "com.acme.Fix (a.xml:4) is a migration in code",
        ),
        (
            {
                "sqitch.plan": f"%project=p\n\na {PLANNED}",
                "deploy/a.sql": "\n\\i b.sql\ndrop table boats;",
                "b.sql": "\n",
            },
            'deploy/a.sql:3: table "boats"',
        ),
    ],
)
def test_a_failure_names_the_file_and_the_line(run, files, message):
    result = run("register", files)
    assert result.code != 0
    assert message in " ".join(result.err.split())
