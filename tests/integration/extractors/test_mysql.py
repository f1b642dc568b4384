from tests.support.extractors.databases import count_queries, flows, read_as_production, tables_read

SHOP = "mysql://db:3306/shop"


def extract(server, sql, database=None, **options):
    database = database or server.create_database()
    server.sql(sql, database)
    return read_as_production("mysql", server, database, **options)


def read(server, sql):
    return {asset.uri.removeprefix(f"{SHOP}."): asset for asset in extract(server, sql).declaration.assets}


def test_both_servers_give_the_same_columns(mysql_or_mariadb):
    sql = r"""CREATE TABLE t (
        id int unsigned AUTO_INCREMENT PRIMARY KEY COMMENT '100% Größe',
        quoted varchar(20) NOT NULL DEFAULT 'it''s \\ é\n', word char(4) DEFAULT 'NULL', blank char(1) DEFAULT '',
        none bigint DEFAULT NULL, price decimal(4,2) DEFAULT 4.5, flags bit(2) DEFAULT b'10', day date DEFAULT 20200101,
        mood enum('Ok','a,b') DEFAULT 'Ok', doc json, label varchar(9) DEFAULT (concat('é''€', '日')),
        made datetime DEFAULT now(), seen timestamp(3) NULL DEFAULT now(3) ON UPDATE now(3),
        dearer decimal(5,2) AS (price + 1) STORED)"""
    columns = read(mysql_or_mariadb, sql)["t"].schema_.columns
    assert [(c.name, c.type, c.nullable, c.default, c.generated) for c in columns[1:] if c.name != "none"] == [
        ("quoted", "varchar(20)", False, r"'it''s \\ é\n'", None),
        ("word", "char(4)", True, "'NULL'", None),
        ("blank", "char(1)", True, "''", None),
        ("price", "decimal(4,2)", True, "4.50", None),
        ("flags", "bit(2)", True, "b'10'", None),
        ("day", "date", True, "'2020-01-01'", None),
        ("mood", "enum('Ok','a,b')", True, "'Ok'", None),
        ("doc", "json", True, None, None),
        ("label", "varchar(9)", True, r"concat('é\'€','日')", None),
        ("made", "datetime", True, "CURRENT_TIMESTAMP", None),
        ("seen", "timestamp(3)", True, "CURRENT_TIMESTAMP(3)", "on update CURRENT_TIMESTAMP(3)"),
        ("dearer", "decimal(5,2)", True, None, "always as (`price` + 1)"),
    ]
    first = columns[0]
    assert first.type in ("int unsigned", "int(10) unsigned")
    assert (first.generated, first.description, columns[4].default) == ("auto_increment", "100% Größe", None)
    assert not any(column.checks for column in columns)


def test_keys_checks_comments_and_partitions(mysql_or_mariadb):
    assets = read(
        mysql_or_mariadb,
        """CREATE TABLE parent (X int, y int, PRIMARY KEY (y, x)) COMMENT 'VIEW';
           CREATE TABLE t (a int CHECK (A > 0), b int, c int, d int, e text, PRIMARY KEY (b, a), UNIQUE (d, c),
                           UNIQUE (e(8)), INDEX (c), CHECK (a < b), FOREIGN KEY (D, c) REFERENCES parent (Y, x));
           CREATE TABLE T (a int) PARTITION BY HASH (a) PARTITIONS 3;
           CREATE VIEW v AS SELECT b FROM t;""",
    )
    assert {name: (asset.sub_type, asset.description, asset.properties) for name, asset in assets.items()} == {
        "parent": ("Table", "VIEW", {}),
        "t": ("Table", None, {}),
        "T": ("PartitionedTable", None, {"partitionKey": "HASH (`a`)"}),
        "v": ("View", None, {}),
    }
    schema = assets["t"].schema_
    assert (schema.primary_key, schema.unique_keys, schema.checks) == (["b", "a"], [["d", "c"], ["e"]], ["`a` < `b`"])
    assert [column.name for column in schema.columns if column.unique] == ["e"]
    assert [check.lower() for check in schema.columns[0].checks] == ["`a` > 0"]
    assert [tuple(dict(key).values()) for key in schema.foreign_keys] == [(["d", "c"], f"{SHOP}.parent", ["y", "X"])]
    assert [(column.default, column.unique) for column in assets["v"].schema_.columns] == [(None, None)]


def test_a_functional_index_and_an_unenforced_check_promise_nothing(mysql):
    sql = "CREATE TABLE t (a char(9), b int, UNIQUE ((lower(a)), b), CHECK (b > 0) NOT ENFORCED)"
    schema = read(mysql, sql)["t"].schema_
    assert (schema.unique_keys, [(column.unique, column.checks) for column in schema.columns]) == (
        [],
        [(False, [])] * 2,
    )


def test_mariadbs_sequences_and_versioned_tables(mariadb):
    (table,) = read(
        mariadb,
        """CREATE SEQUENCE counter;
           CREATE TABLE t (id int PRIMARY KEY DEFAULT nextval(counter), since timestamp(6) AS ROW START,
               till timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (since, till)) WITH SYSTEM VERSIONING""",
    ).values()
    assert (table.properties, table.schema_.primary_key) == ({"systemVersioned": True}, ["id"])
    assert [column.default or column.generated for column in table.schema_.columns] == [
        "nextval(`shop`.`counter`)",
        "always as row start",
        "always as row end",
    ]


def test_views_read_unselected_tables_and_other_databases_but_no_catalog(mysql_or_mariadb):
    other = mysql_or_mariadb.create_database()
    found = extract(
        mysql_or_mariadb,
        f"""CREATE TABLE Leads (Origin text, id int); CREATE TABLE {other}.rates (id int, rate int);
            CREATE VIEW v AS SELECT ORIGIN AS Channel, rate, table_name
            FROM Leads JOIN {other}.rates USING (id) JOIN information_schema.tables""",
        exclude=["shop.L*"],
    )
    rates = f"mysql://db:3306/{other}.rates"
    assert ([asset.uri for asset in found.declaration.assets], found.notes) == ([f"{SHOP}.v"], [])
    assert tables_read(found, SHOP) == {("Leads", "v"), (rates, "v")}
    assert flows(found, SHOP) == {"Leads.Origin -> v.Channel", f"{rates}.rate -> v.rate"}


def test_an_invalid_view_has_unknown_columns_and_keeps_its_edge(mysql_or_mariadb):
    sql = "CREATE TABLE t (a int, b int); CREATE VIEW v AS SELECT b FROM t; ALTER TABLE t DROP b"
    found = extract(mysql_or_mariadb, sql)
    view = found.declaration.assets[1]
    assert (view.schema_, view.description, tables_read(found, SHOP)) == (None, None, {("t", "v")})
    assert [note.partition(",")[0] for note in found.notes] == ["View shop.v: its columns are not known"]


def test_the_proxys_name_leaves_no_trace_even_where_a_table_or_alias_shares_it(mysql_or_mariadb):
    sql = """CREATE TABLE trial (id int PRIMARY KEY, trial int, FOREIGN KEY (trial) REFERENCES trial (id));
             CREATE VIEW plain AS SELECT id, '`trial`.`trial`' AS text, (SELECT max(trial) FROM trial) top FROM trial;
             CREATE VIEW aliased AS SELECT trial.id FROM plain AS trial;"""
    mysql_or_mariadb.sql("CREATE DATABASE trial")
    found = extract(mysql_or_mariadb, sql, "trial")
    assert found == extract(mysql_or_mariadb, sql)
    assert flows(found, SHOP) == {"trial.id -> plain.id", "trial.trial -> plain.top", "plain.id -> aliased.id"}


def test_the_number_of_queries_does_not_grow_with_the_tables(mysql_or_mariadb, monkeypatch):
    def queries_for(count):
        sent = count_queries(monkeypatch)
        table = "CREATE TABLE t{0} (id int PRIMARY KEY CHECK (id > 0)); CREATE VIEW v{0} AS SELECT * FROM t{0};"
        assert len(read(mysql_or_mariadb, "".join(map(table.format, range(count))))) == 2 * count
        return len(sent)

    assert queries_for(1) == queries_for(10)


def test_a_password_may_be_any_text(mariadb):
    mariadb.sql("CREATE USER olga@localhost IDENTIFIED BY 'пароль'; GRANT SELECT ON *.* TO olga@localhost")
    database = mariadb.create_database()
    mariadb.sql("CREATE TABLE t (a int); CREATE VIEW v AS SELECT a FROM t", database)
    found = read_as_production("mariadb", mariadb, database, proxy_user="olga", proxy_password="пароль")
    mariadb.sql("DROP USER olga@localhost")
    assert found.notes == [
        "View shop.v: no column could be traced: the database does not show its definition.",
        "The user may not list the database's triggers or events, which may use any table.",
    ]
