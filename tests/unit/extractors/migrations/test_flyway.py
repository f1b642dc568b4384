"""Flyway's settings. tests/integration/extractors/migrations/test_real_tools.py compares the main ones with Flyway."""

import pytest

from tests.support.extractors.migrations import plan, ran, refused

SCHEMA = {"V1__a.sql": "SELECT '${flyway:defaultSchema}'"}
TABLE = "CREATE TABLE t ()"
ENVIRONMENTS = '[environments.dev]\nschemas = ["sandbox"]\n[environments.live]\nschemas = ["yard"]\n'


@pytest.mark.parametrize(
    ("name", "content", "placeholders"),
    [
        ("flyway.conf", "flyway.schemas=yard,dock", {}),
        ("flyway.conf", "# C:\\\r\n flyway.schemas : yard \r\n".encode("utf-16"), {}),
        ("flyway.conf", "flyway.locations=filesystem:C:\\\nflyway.defaultSchema=yard", {}),
        ("conf/flyway.conf", "flyway.locations=filesystem:/flyway/sql\nflyway.schemas=${S}", {"S": "yard"}),
        ("flyway.properties", "flyway.url=jdbc:postgresql://${HOST}/a?ssl=true&currentSchema=YARD%2Cpublic", {}),
        ("flyway.toml", '[environments.default]\nschemas = ["${env.S}"]', {"S": "yard"}),
        ("flyway.toml", ENVIRONMENTS, {"flyway:environment": "live"}),
        ("flyway.toml", ENVIRONMENTS.replace("live", "prod"), {}),
        ("application.properties", "spring.flyway.default-schema=${app.schema}\napp.schema=yard", {}),
        (
            "application.yml",
            "version: @project.version@\nspring:\n  flyway: {schemas: ['${SCHEMA:yard}'], baseline-on-migrate: true}\n"
            "---\nspring.config.activate.on-profile: test\nspring.flyway.schemas: test",
            {},
        ),
        ("flyway.conf", "flyway.initSql=SET search_path TO yard, public", {}),
        ("README.md", "", {"flyway:defaultSchema": "yard"}),
    ],
)
def test_the_default_schema(name, content, placeholders):
    planned = plan(SCHEMA | {name: content}, placeholders=placeholders)
    assert [step.sql for step in planned.steps][-1] == "SELECT 'yard'"
    assert ('"yard"' in planned.steps[-1].session, planned.outcome.gaps) == (True, [])


@pytest.mark.parametrize(
    ("setting", "files", "missing"),
    [
        ("", ["sql/V1__a.sql"], "Passed over db/a/V2__b.sql, db/b/c/V3__c.sql"),
        ("filesystem:sql", ["sql/V1__a.sql"], None),
        ("filesystem:.", ["sql/V1__a.sql", "db/a/V2__b.sql", "db/b/c/V3__c.sql"], None),
        ("filesystem:db/*/c,sql", ["sql/V1__a.sql", "db/b/c/V3__c.sql"], None),
        ("filesystem:/app/db/a,classpath:b/c", ["db/a/V2__b.sql", "db/b/c/V3__c.sql"], None),
        ("filesystem:service/sql,filesystem:service/db/a", ["sql/V1__a.sql", "db/a/V2__b.sql"], None),
        ("filesystem:sql,filesystem:../shared/sql", ["sql/V1__a.sql"], "flyway.conf names the location filesystem:../"),
        ("filesystem:sql,s3:bucket/more", ["sql/V1__a.sql"], "flyway.conf names the location s3:bucket/more"),
    ],
)
def test_locations(setting, files, missing):
    folder = dict.fromkeys(["sql/V1__a.sql", "db/a/V2__b.sql", "db/b/c/V3__c.sql"], TABLE)
    planned = plan(folder | {"flyway.conf": f"flyway.locations={setting}"})
    assert ran(planned) == files
    assert [gap[: len(missing or "")] for gap in planned.outcome.gaps] == ([missing] if missing else [])


@pytest.mark.parametrize(
    ("files", "gap"),
    [
        ({"flyway.conf": "flyway.cherryPick=1"}, "flyway.conf sets cherryPick, which was not followed"),
        ({"flyway.toml": "[flyway]\nskipExecutingMigrations = true"}, "flyway.toml sets skipExecutingMigrations"),
        ({"afterEachMigrateStatement.sql": TABLE}, "afterEachMigrateStatement.sql ran once for each migration"),
    ],
)
def test_what_is_not_followed_is_a_gap(files, gap):
    (found,) = plan(SCHEMA | files).outcome.gaps
    assert found.startswith(gap)


@pytest.mark.parametrize(
    ("files", "note"),
    [
        (
            {"flyway.conf": "flyway.target=1", "V2__b.sql": TABLE},
            "V2__b.sql did not run, as flyway.conf sets the target",
        ),
        ({"flyway-live.conf": "flyway.schemas=yard"}, "flyway-live.conf has other settings"),
        ({"flyway.toml": f'{ENVIRONMENTS}[flyway]\nenvironment = "dev"'}, "Used the environment dev of flyway.toml"),
    ],
)
def test_what_production_may_do_otherwise_is_noted(files, note):
    (found,) = plan(SCHEMA | files).notes
    assert found.startswith(note)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"flyway.conf": "flyway.schemas=${S}"}, "takes schemas from the variable S; set the placeholder S"),
        ({"flyway.conf": "flyway.target=next"}, "flyway.conf: its target must be a version or latest"),
        ({"flyway.conf": "flyway.createSchemas=maybe"}, "createSchemas must be true or false"),
        (
            {"flyway.conf": "flyway.callbacks=com.acme.Grants"},
            "callback com.acme.Grants in flyway.conf is a migration in",
        ),
        ({"flyway.toml": ENVIRONMENTS}, "environments dev, live differ; name production's"),
        ({"flyway.toml": '\npassword = hunter2"'}, "^flyway.toml:2: is not valid TOML$"),
        ({"application.yml": "flyway: a\n  password: hunter2: x"}, "^application.yml:2: is not valid YAML$"),
        ({"application.yml": "flyway: &a {b: *a}"}, "has over 10,000 settings"),
        ({"flyway.conf": "flyway.initSql=\\! true"}, "Flyway's initSql:1: runs a program"),
        ({"V1__a.sql.conf": "executeInTransactions=false"}, "V1__a.sql.conf: may set only executeInTransaction,"),
    ],
)
def test_what_cannot_be_decided_is_refused(files, complaint):
    with refused(complaint):
        plan(SCHEMA | files)


def test_no_credential_of_the_settings_enters_the_plan():
    settings = """flyway.url=jdbc:postgresql://db/a?password=hunter2&currentSchema=yard
        flyway.password=hunter2
        flyway.placeholders.app_password=hunter2
        flyway.placeholders.apiKey=hunter2
        flyway.locations=filesystem:.,s3://me:hunter2@bucket/more
        flyway.unheardOf=hunter2"""
    planned = plan({"flyway.conf": settings, "V1__a.sql": "SELECT '${app_password}', ${apiKey}"})
    assert len(planned.outcome.gaps) == 2
    assert "hunter2" not in repr(planned)


@pytest.mark.parametrize(("condition", "runs"), [("${a}==1 && ${b}!=1", True), ("${a}==2 || FALSE", False)])
def test_a_scripts_condition_uses_the_settings_placeholders(condition, runs):
    files = {"flyway.conf": "flyway.placeholders.a=1", "V2__b.sql": "", "V2__b.sql.conf": f"shouldExecute={condition}"}
    assert ("V2__b.sql" in ran(plan(SCHEMA | files, placeholders={"b": "2"}))) == runs
