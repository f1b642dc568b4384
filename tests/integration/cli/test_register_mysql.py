from collections import Counter

import pytest

from dev.shell import free_port
from tests.support.extractors.databases import assert_views_are_traced

SERVER = "mysql://db.acme.io:3306"


def register(server, production, *flags, command="mysql"):
    proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", server.port, "--proxy-db", server.create_database()]
    return ["register", command, "--host", "db.acme.io", "--db", production, *proxy, *flags]


@pytest.mark.parametrize("production", ["rentals", "sakila"])
def test_sakila(cli, mysql_or_mariadb, public_data, production):
    mysql_or_mariadb.sql("DROP DATABASE IF EXISTS sakila")
    result = cli(*register(mysql_or_mariadb, production, "--migrations", public_data / "mysql/sakila"))
    assert result.code == 0, result
    assert "View" not in result.err
    export, database = cli.export(), f"{SERVER}/{production}"
    assert Counter(asset["subType"] for asset in export["assets"]) == {"Table": 16, "View": 7}
    assert all(asset["uri"].startswith(f"{database}.") for asset in export["assets"])
    assert ("sakila" in str(export)) == (production == "sakila")
    assert_views_are_traced(export)

    inputs = {}
    for edge in export["edges"]:
        for column in edge["columns"]:
            target = f"{edge['to']}.{column['to']}".removeprefix(f"{database}.")
            inputs.setdefault(target, set()).add(f"{edge['from']}.{column['from']}".removeprefix(f"{database}."))
    views = [asset for asset in export["assets"] if asset["subType"] == "View"]
    by_triggers = {name: inputs.pop(f"film_text.{name}") for name in ("film_id", "title", "description")}
    assert by_triggers == {name: {f"film.{name}"} for name in by_triggers}
    assert len(inputs) == sum(len(view["schema"]["columns"]) for view in views) == 42
    assert inputs["customer_list.zip code"] == {"address.postal_code"}
    assert inputs["sales_by_store.total_sales"] == {"payment.amount"}
    assert inputs["actor_info.film_info"] == {"category.name", "film.title"}


def test_a_script_may_not_switch_to_a_database_that_has_tables(cli, mysql_or_mariadb, tmp_path):
    used = mysql_or_mariadb.create_database()
    mysql_or_mariadb.sql("CREATE TABLE precious (a int)", used)
    (tmp_path / "all.sql").write_text(f"DROP DATABASE IF EXISTS {used};\nCREATE DATABASE {used};\nUSE {used};\n")
    result = cli(*register(mysql_or_mariadb, "shop", "--migrations", tmp_path / "all.sql"))
    assert result.code == 2
    assert f"such as precious; drop {used} on the proxy" in result.err
    assert mysql_or_mariadb.sql("SHOW TABLES", used) == "precious\n"


@pytest.mark.usefixtures("mariadb_on_path")
@pytest.mark.parametrize("sql", ["DROP TABLE IF EXISTS `{}`.precious", "DELETE FROM {}.precious"])
def test_a_script_may_read_another_database_but_not_change_it(cli, mariadb, tmp_path, sql):
    used, script = mariadb.create_database(), tmp_path / "all.sql"
    mariadb.sql("CREATE TABLE precious AS SELECT 7 AS a", used)
    script.write_text(f"CREATE TABLE a (id int); {sql.format(used)};")
    result = cli(*register(mariadb, "shop", "--migrations", script))
    assert result.code == 2
    assert "all.sql:1 would change that database" in result.err
    assert mariadb.sql("SELECT a FROM precious", used) == "7\n"

    script.write_text(f"CREATE VIEW v AS SELECT a FROM {used}.precious;")
    cli.ok(*register(mariadb, "shop", "--migrations", script))


@pytest.mark.usefixtures("mariadb_on_path")
def test_mariadb_is_another_name_for_the_same_registration(cli, mariadb, tmp_path):
    script = tmp_path / "V1__all.sql"
    script.write_text("CREATE TABLE a (id int); CREATE TABLE ${second} (id int);")
    flags = ["--migrations", script, "--format", "flyway", "--placeholder", "second=b"]
    cli.ok(*register(mariadb, "shop", *flags, "--bootstrap-sql", "CREATE TABLE early (id int)"))
    assert cli.uris() == [f"{SERVER}/shop.{name}" for name in ("a", "b", "early")]
    cli.ok(*register(mariadb, "shop", *flags, "--exclude", "a", "--force", command="mariadb"))
    assert cli.uris() == [f"{SERVER}/shop.b"]


@pytest.mark.usefixtures("mariadb_on_path")
def test_a_database_that_was_created_on_the_side_is_named(cli, mariadb, tmp_path):
    (tmp_path / "1.sql").write_text("CREATE TABLE a (id int); EXECUTE IMMEDIATE 'CREATE DATABASE aside';")
    result = cli(*register(mariadb, "shop", "--migrations", tmp_path / "1.sql"))
    assert (result.code, result.err) == (0, "The migrations also created the database aside, which was not read.\n")


def test_a_proxy_that_cannot_be_read_is_reported_without_its_password(cli, mysql_or_mariadb):
    for flags, cause in [([], "Access denied"), (["--proxy-port", free_port()], "Connection refused")]:
        result = cli(*register(mysql_or_mariadb, "shop", "--proxy-password", "hunter2", *flags))
        assert result.code == 3
        assert cause in result.err
        assert "hunter2" not in result.err
