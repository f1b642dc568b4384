import pytest

from tests.support.extractors.migrations import migrate, plan, refused, unavailable

TABLE = "CREATE TABLE t (a int);\n"
ROUTINES = """CREATE PROCEDURE widen()
BEGIN
  IF 1 THEN ALTER TABLE t ADD b int; END IF; -- It's the end;
END;
CALL widen(); CREATE TRIGGER one BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 1;
CREATE DEFINER=`gone`@`%` TRIGGER two BEFORE UPDATE ON t FOR EACH ROW IF NEW.a THEN SET NEW.a = 2; END IF;
"""


def test_routines_need_no_delimiter_and_lines_stay_the_users(on_mysql):
    assert on_mysql({"1_a.up.sql": TABLE, "2_b.up.sql": ROUTINES + "UPDATE t SET a = 1"}) == ["t.a", "t.b"]
    with refused(r"^2_b.up.sql:8: Unknown table"):
        on_mysql({"1_a.up.sql": TABLE, "2_b.up.sql": ROUTINES + "# A comment\nDROP TABLE x;"})
    with refused(r"^2_b.up.sql:1: You have an error"):
        on_mysql({"1_a.up.sql": TABLE, "2_b.up.sql": ROUTINES.replace("ADD", "NONSENSE")})


def test_words_that_only_look_like_commands(on_mysql):
    sql = "CREATE TABLE t (\n  delimiter text,\n  source text,\n  `use` text DEFAULT (';\nUSE other')\n)"
    assert on_mysql({"1.sql": sql}) == ["t.delimiter", "t.source", "t.use"]


def test_marks_placeholders_and_an_open_transaction(on_mysql):
    files = {
        "V1__a.sql": "CREATE TABLE `${flyway:defaultSchema}`.t (a int);--> statement-breakpoint\n"
        "BEGIN; INSERT INTO t VALUES (1)",
        "V2__b.sql": "SET @sql = (SELECT 'ALTER TABLE t ADD b int' FROM t); PREPARE s FROM @sql; EXECUTE s;\n"
        "GRANT SELECT ON t TO 'reader'@'localhost'; SELECT * FROM t\nUSE INDEX ();\n"
        "DROP TABLE schema_migrations, goose_db_version, flyway_schema_history, _prisma_migrations;",
    }
    assert on_mysql(files) == ["t.a", "t.b"]


@pytest.mark.parametrize("options", [[], ["--add-drop-database", "--databases"]])
def test_a_dump(on_mysql, mysql_or_mariadb, options):
    server = mysql_or_mariadb
    source = server.create_database()
    on_mysql({"1.sql": f"{TABLE}{ROUTINES} CREATE VIEW v AS SELECT a FROM t; INSERT INTO t (a) VALUES (1)"}, source)
    program = "mysqldump" if server.engine == "mysql" else "mariadb-dump"
    dump = server.client(program, "--routines", *options, source).replace("DEFINER=`root`", "DEFINER=`gone`")
    files = {"dump.sql": f"SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ 'a:1-5,\nb:1';\n{dump}\nSELECT * FROM v;"}
    server.sql(f"DROP DATABASE {source}")
    assert plan(files, server.engine).database == (source if options else None)
    assert on_mysql(files) == ["t.a", "t.b", "v.a"]
    server.sql(f"DROP DATABASE IF EXISTS {source}; CREATE DATABASE {source}")
    assert on_mysql(files, source) == ["t.a", "t.b", "v.a"]


def test_sakila_makes_its_own_database(on_mysql, mysql_or_mariadb, public_data):
    mysql_or_mariadb.sql("DROP DATABASE IF EXISTS sakila")
    columns = on_mysql({"sakila.sql": (public_data / "mysql/sakila/mysql-sakila-schema.sql").read_bytes()})
    mysql_or_mariadb.sql("DROP DATABASE sakila")
    assert len({column.partition(".")[0] for column in columns}) == 16 + 7


def test_the_bootstrap_may_be_repeated(on_mysql):
    bootstrap = {"roles": ["app`s", "report@localhost"], "sql": f"{TABLE} GRANT `app``s` TO report@localhost"}
    assert [on_mysql(None, bootstrap=bootstrap) for _ in range(2)] == [["t.a"], ["t.a"]]
    with refused(r"^bootstrap.extensions: only PostgreSQL"):
        on_mysql(None, bootstrap={"extensions": ["citext"]})


def test_no_password_reaches_an_error(on_mysql):
    with refused(r"^1.sql:1: You have an error") as raised:
        on_mysql({"1.sql": "CREATE USER app NONSENSE IDENTIFIED BY 'hunter2'"})
    assert "hunter2" not in str(raised.value)


def test_only_the_given_address_and_password_count(mysql_or_mariadb, tmp_path, monkeypatch):
    server = mysql_or_mariadb
    (tmp_path / ".my.cnf").write_text("[client]\npassword=other\nprotocol=socket\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MYSQL_UNIX_PORT", str(tmp_path / "no-socket"))
    name = server.create_database()
    server.sql(f"CREATE USER {name}@localhost IDENTIFIED BY 'a b$'; GRANT ALL ON {name}.* TO {name}@localhost")
    planned = plan({"1.sql": TABLE}, server.engine)
    with unavailable("Access denied"):
        migrate(planned, server.engine, server.port, name, name, "wrong", host="localhost")
    migrate(planned, server.engine, server.port, name, name, "a b$", host="localhost")
    assert server.sql("SHOW TABLES", name).split() == ["t"]


def test_a_mode_that_only_older_servers_know_is_left_out(on_mysql):
    modes = ["NO_AUTO_CREATE_USER", "NO_AUTO_CREATE_USER,STRICT_ALL_TABLES", "ANSI_QUOTES,NO_AUTO_CREATE_USER"]
    settings = "".join(f"/*!50003 SET sql_mode  = '{mode}' */ ;\n" for mode in modes)
    assert on_mysql({"dump.sql": f'{settings}CREATE TABLE "t" (a int);'}) == ["t.a"]


def test_the_tools_own_tables_can_be_made(on_mysql):
    tables = "goose_db_version, flyway_schema_history, _prisma_migrations, __diesel_schema_migrations"
    assert on_mysql({"1.sql": f"DROP TABLE {tables}"}) == []


def test_flyways_callbacks_share_the_session_and_keep_their_lines(on_mysql):
    files = {
        "flyway.conf": "flyway.schemas=shop\nflyway.initSql=SET @name = 'c'",
        "beforeEachMigrate.sql": "DELIMITER //\nSET sql_mode = 'ANSI_QUOTES'//",
        "V1__a.sql": TABLE.replace(" t ", ' "t" ') + ROUTINES,
        "afterEachMigrate.sql": "SET @sql = concat('ALTER TABLE t ADD ', @name, ' int');\nEXECUTE_IT",
    }
    with refused(r"^afterEachMigrate.sql:2: You have an error"):
        on_mysql(files)
    files["afterEachMigrate.sql"] = files["afterEachMigrate.sql"].replace(
        "EXECUTE_IT", "PREPARE s FROM @sql; EXECUTE s"
    )
    assert on_mysql(files) == ["t.a", "t.b", "t.c"]
