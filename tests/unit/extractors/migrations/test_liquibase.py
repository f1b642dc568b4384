import pytest

from headwater.extractors.databases.migrations.folder import find_project, read_project
from tests.support.extractors.migrations import plan, refused

HEADER = "--liquibase formatted sql\n"


def xml(*parts):
    return "\n".join(["<databaseChangeLog>", *parts, "</databaseChangeLog>"])


def changeset(*changes, attributes=""):
    return xml(f'<changeSet id="1" author="ana" {attributes}>', *changes, "</changeSet>")


def formatted(name):
    return f"{HEADER}--changeset ana:1\nselect '{name}'"


def ran(files, engine="postgres", **recipe):
    return [" ".join(step.sql.split()) for step in plan(files, engine, **recipe).steps]


@pytest.mark.parametrize(
    ("folder", "parts"),
    [("", "parts/"), ("db/log/", "db/log/parts/"), ("src/resources/db/log/", "src/resources/db/log/parts/"), ("", "")],
    ids=["below the search path", "the search path", "above it", "a ConfigMap"],
)
@pytest.mark.parametrize(
    "include", ['<include file="classpath:/db/log/parts/a.sql"/>', '<includeAll path="db/log/parts/"/>']
)
def test_includes_are_found_whichever_folder_is_given(folder, parts, include):
    files = {f"{folder}start.xml": xml(include), f"{parts}a.sql": formatted("a")}
    assert (ran(files), plan(files).notes) == (["select 'a';"], [])


def test_changelogs_that_nothing_includes_run_in_order():
    files = {"2_b.sql": formatted("b"), "1_a.sql": "select 'a'", "1_a.down.sql": "drop table a"}
    assert (ran(files), plan(files).notes) == (["select 'a';", "select 'b';"], [])
    assert "includeAll would not keep" in plan(files | {"10_c.sql": formatted("c")}).notes[0]


def test_a_file_that_the_first_changelog_leaves_out_is_noted_unless_that_one_was_named():
    files = {"start.xml": xml('<include file="a.sql"/>'), "a.sql": formatted("a"), "flyway/V1__b.sql": "select 1"}
    assert "Passed over flyway/V1__b.sql, which start.xml does not include" in plan(files).notes[0]
    assert plan(files, placeholders={"liquibase.changeLogFile": "start.xml"}).notes == []


def test_contexts_are_noted_until_a_filter_is_given():
    files = {"a.sql": f"{HEADER}--changeset ana:1 context:test\nselect 1\n--changeset ana:2 context:!test\nselect 2"}
    assert ran(files) == ["select 1;", "select 2;"]
    assert "set the placeholder liquibase.contextFilter" in plan(files).notes[0]
    assert plan(files, placeholders={"liquibase.contextFilter": ""}).notes == []
    assert ran(files | {"liquibase.properties": "contexts=test"}, placeholders={"liquibase.contexts": "a"}) == [
        "select 2;"
    ]


def test_a_header_that_is_not_first_is_noted():
    assert "counts only as the first line" in plan({"a.sql": f"-- Licence\n{formatted('a')}"}).notes[0]


def test_a_placeholder_wins_over_a_property():
    files = {
        "a.xml": xml('<property name="n" value="1"/><changeSet id="1" author="a"><sql>select ${N}</sql></changeSet>')
    }
    assert (ran(files), ran(files, placeholders={"n": "2"})) == (["select 1;"], ["select 2;"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sql", formatted("é")),
        ("a.xml", "<?xml version='1.0' encoding='UTF-8'?>\n" + changeset("<sql>select 'é'</sql>")),
        ("a.yml", "databaseChangeLog:\n- changeSet: {id: 1, author: a, changes: [sql: select 'é']}\n"),
        ("a.json", '{\n\t"databaseChangeLog": [{"changeSet": {"changes": [{"sql": {"sql": "select \'é\'"}}]}}]}'),
    ],
)
def test_files_as_windows_saves_them(name, text, encoding):
    assert ran({name: text.replace("\n", "\r\n").encode(encoding)}) == ["select 'é';"]


def test_sql_server_gets_each_statement_as_a_batch():
    sql = (
        "create table a (a int);\ncreate view b as select case when 1=1 then 1 end a;\nif 1 = 1 begin print 1; end\nGO"
    )
    steps = plan({"a.sql": f"{HEADER}--changeset ana:1 dbms:mssql\n{sql}"}, "mssql").steps
    assert [step.sql.split()[:2] for step in steps] == [["create", "table"], ["create", "view"], ["if", "1"]]
    with refused("on SQL Server, the change dropTable is not supported"):
        plan({"a.xml": changeset('<dropTable tableName="a"/>')}, "mssql")


def test_rows_and_remarks_stay_text():
    files = {"a.xml": changeset('<loadData tableName="t" file="t.csv"/>'), "t.csv": "a,b\nx'); drop table t; --,\n"}
    assert ran(files) == ["""INSERT INTO "t" ("a", "b") VALUES ('x''); drop table t; --', NULL);"""]
    files = {"a.xml": changeset('<setTableRemarks tableName="t" remarks="\\\' {a} [b]"/>')}
    assert ran(files, "mysql") == ["ALTER TABLE `t` COMMENT = '\\\\'' {a} [b]';"]


WAY_OUT = ".* is not supported; run Liquibase itself against the proxy"
BOMB = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": changeset('<pro:createTrigger name="t"/>')}, f"a.xml:3: the change createTrigger{WAY_OUT}"),
        ({"a.xml": changeset('<dropTable tableName="t" purge="1"/>')}, f"a.xml:3: purge in dropTable{WAY_OUT}"),
        (
            {
                "a.xml": changeset(
                    '<addColumn tableName="t"><column name="a" type="int">',
                    '<constraints nulable="0"/></column></addColumn>',
                )
            },
            f"a.xml:4: nulable in constraints{WAY_OUT}",
        ),
        ({"a.xml": changeset("<preConditions><customPrecondition/></preConditions>")}, f"a.xml:3: the prec{WAY_OUT}"),
        ({"a.xml": changeset("<sql>select 1</sql>", attributes='runWith="psql"')}, f"a.xml:2: runWith psql{WAY_OUT}"),
        ({"a.xml": changeset("<sql>select 1</sql><modifySql><regExpReplace/></modifySql>")}, f"regExpReplace{WAY_OUT}"),
        (
            {
                "a.xml": changeset(
                    '<preConditions onFail="CONTINUE" onError="CONTINUE"><or><dbms type="h2"/>',
                    '<tableIsEmpty tableName="t"/></or></preConditions>',
                )
            },
            f"a.xml:3: onError CONTINUE{WAY_OUT}",
        ),
        ({"a.xml": xml("<removeChangeSetProperty/>")}, f"a.xml:2: removeChangeSetProperty{WAY_OUT}"),
        ({"a.xml": xml('<includeAll path="b" filter="com.F"/>'), "b/b.sql": ""}, f"a.xml:2: filter in incl{WAY_OUT}"),
        ({"a.xml": xml('<includeAll path="b"/>'), "b/b.groovy": ""}, f"b/b.groovy: this kind of changelog{WAY_OUT}"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b SYSTEM "b.sql">]>\n' + xml("&b;")}, f"a.xml:1: an XML entity{WAY_OUT}"),
        ({"a.sql": f"{HEADER}--changeset a:1 dmbs:h2\nselect 1"}, f"a.sql:2: .*dmbs{WAY_OUT}"),
        ({"a.sql": f"{HEADER}--include file:b.sql"}, f"a.sql:2: an include in SQL{WAY_OUT}"),
        ({"a.sql": f"{formatted('a')}\n--precondition-index-exists a"}, f"a.sql:4: the precondition{WAY_OUT}"),
        ({"a.sql": formatted("a"), "liquibase.properties": "\nconvertDataTypes=false"}, f"properties:2: {WAY_OUT}"),
        ({"a.sql": f"{HEADER}--changeset a\nselect 1"}, "a.sql:2: a changeset starts with --changeset author:id"),
        ({"a.sql": f"{HEADER}-changeset a:1"}, "a.sql:2: a directive starts with two dashes"),
        ({"a.sql": f"{formatted('a')}\n/* liquibase rollback\n"}, "a.sql:4: this rollback comment is never closed"),
        ({"a.sql": f"{formatted('a')}\n--changeset ana:1\nselect 1"}, "a.sql:4: the changeset ana:1 would run twice"),
        ({"a.sql": f"{formatted('a')}\nfrom ${{t}}"}, r"a.sql:4: needs a value for \${t}; set the placeholder t"),
        ({"a.sql": f"{HEADER}--changeset a:1 dbms:${{db}}\nselect 1"}, r"a.sql:2: needs a value for \${db}"),
        ({"a.sql": f"{HEADER}--changeset a:1 context:(a\nselect 1"}, r"a.sql:2: cannot read the filter \(a"),
        ({"a.sql": f"{HEADER}--changeset a:1 ignore:maybe\nselect 1"}, "a.sql:2: ignore must be true or false"),
        ({"a.xml": changeset("<dropTable/>")}, "a.xml:3: dropTable needs tableName"),
        ({"a.xml": changeset("<sql>\\! ls</sql>")}, "a.xml:3: runs a program"),
        ({"a.xml": changeset("<sql>")}, "a.xml:4: is not valid XML: mismatched tag"),
        ({"a.xml": xml("<a>" * 100)}, "is nested over 64 deep"),
        ({"a.yaml": "databaseChangeLog:\n- a: b\n c"}, "a.yaml:3: is not valid YAML"),
        ({"a.yaml": "databaseChangeLog: " + "[" * 100 + "]" * 100}, "is nested over 64 deep"),
        ({"a.yaml": f"databaseChangeLog:\na0: &a0 {{}}\n{BOMB}"}, "has aliases that expand too far"),
        ({"a.yaml": "databaseChangeLog:\nchangeSet: {id: 1}"}, "a.yaml:2: changeSet stands outside"),
        ({"a.xml": xml('<property name="a" value="${a}"/><changeSet id="${a}"/>')}, "the property a holds itself"),
        ({"a.xml": xml('<include file="b.xml"/>')}, "a.xml:2: b.xml is not among the migrations"),
        ({"a.xml": xml('<include file="../a.sql" errorIfMissing="false"/>'), "a.sql": ""}, r"\.\./a.sql is not among"),
        ({"a.xml": changeset('<sqlFile path="/etc/hostname"/>')}, "a.xml:3: /etc/hostname is not among"),
        ({"a.xml": xml('<include file="b.xml"/>'), "b.xml": xml('<include file="a.xml"/>')}, "cannot tell which"),
        (
            {"a.xml": xml('<include file="a.xml"/>'), "liquibase.properties": "changeLogFile=a.xml"},
            "a.xml: includes a.xml in a loop",
        ),
        ({"a.xml": xml(), "liquibase.properties": "changeLogFile=b.xml"}, "properties:1: b.xml is not among"),
    ],
)
def test_what_is_not_understood_is_refused(files, message):
    with refused(message):
        plan(files)


def test_a_misspelt_setting_is_refused():
    with refused("liquibase.contxt: is not a setting"):
        plan({"a.sql": formatted("a")}, placeholders={"liquibase.contxt": "prod"})


@pytest.mark.parametrize(
    ("named", "is_read"), [("classpath:db/a.sql", True), ("shop/resources/db/a.sql", True), ("other/a.sql", False)]
)
def test_settings_above_the_folder_count_if_they_name_its_changelog(tmp_path, named, is_read):
    (folder := tmp_path / "resources/db").mkdir(parents=True)
    (folder / "a.sql").write_text(f"{HEADER}--changeset ana:1 context:test\nselect 1")
    (tmp_path / "liquibase.properties").write_text(f"changeLogFile={named}\ncontexts=prod")
    assert ran(read_project(find_project(folder, tmp_path))[1]) == ([] if is_read else ["select 1;"])
