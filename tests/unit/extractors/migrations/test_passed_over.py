import pytest

from tests.support.extractors.migrations import plan, refused

DDL = "ALTER TABLE t DROP a;"
FLYWAY, GOOSE = {"V1__a.sql": ""}, {"001_a.sql": "-- +goose Up"}
PRISMA = {"migration_lock.toml": "", "20240101_a/migration.sql": ""}
HASURA = {"1654696186008_a/up.sql": ""}


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        (FLYWAY, "java/V2__Fix.java", ""),
        (FLYWAY, "R__Views.kt", ""),
        (FLYWAY, "afterMigrate.sh", ""),
        (FLYWAY, "Fix.java", "class Fix implements JavaMigration {}"),
        (GOOSE, "2_fix.go", ""),
        (GOOSE, "fix.go", 'goose.AddNamedMigrationContext("2_fix.go", up, nil)'),
        (PRISMA, "20240102_b/data-migration.ts", ""),
        ({"1_a.sql": ""}, "m0002_fix.rs", ""),
        ({"schema.sql": DDL}, "0002_fix.py", ""),
    ],
)
def test_code_is_refused_unless_it_is_to_be_skipped(folder, name, content):
    with refused(f"^{name}: is a migration in code.*--skip-code-migrations"):
        plan(folder | {name: content})
    (gap,) = plan(folder | {name: content}, skip_code_migrations=True).outcome.gaps
    assert name in gap


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        (FLYWAY, "sub/drop_a.sql", DDL),
        (FLYWAY, "V2__b.sql.j2", DDL),
        (FLYWAY, "V2__import.mysql.sql", DDL),
        (GOOSE, "002_b.pgsql", DDL.encode("utf-16")),
        (GOOSE, "002_b.xml", "<dropColumn/>"),
        (PRISMA, "20240102_b/migrations.sql", DDL),
        (HASURA, "1654696186009_b/up.yaml", "- type: run_sql"),
    ],
)
def test_a_file_that_may_have_changed_the_schema_is_a_gap(folder, name, content):
    (gap,) = plan(folder | {name: content}).outcome.gaps
    assert gap.startswith(f"Passed over {name}: ")


@pytest.mark.parametrize(
    ("folder", "names"),
    [
        (FLYWAY, "U1__A.java V2__notes.md afterClean.sql V1__a.sql.bak h2/V2__b.sql V1__ATest.java"),
        (GOOSE, "embed.go 001_a_test.go tools/sha256.go v1/api.go testdata/002_b.sql schema.sql"),
        (HASURA, "1654696186008_a/up.yaml 1654696186008_a/down.sql"),
        ({"structure.sql": DDL}, "migrate/20240101000000_a.rb"),
    ],
)
def test_what_cannot_have_changed_it_is_only_remarked(folder, names):
    planned = plan(folder | dict.fromkeys(names.split(), DDL))
    assert (planned.notes, planned.passed_over) == ([], sorted(names.split()))
