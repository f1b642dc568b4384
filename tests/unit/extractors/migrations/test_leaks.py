import pytest

from tests.support.extractors.migrations import plan

LATER = 'CREATE TABLE IF NOT EXISTS "A" (); ALTER TABLE ONLY public.b ADD c int;'


@pytest.mark.parametrize(
    ("engine", "first", "later", "tables"),
    [
        ("postgres", "SET search_path TO yard", LATER, {"a"}),
        ("postgres", "SELECT 1; set session schema 'yard' -- here", LATER, {"a"}),
        ("postgres", "DO $$ BEGIN PERFORM set_config('search_path', 'yard', false); END $$", LATER, {"a"}),
        ("postgres", "ALTER DATABASE shop SET search_path = yard", LATER, {"a"}),
        ("postgres", "SET ROLE app", LATER, {"a", "b"}),
        ("postgres", "SET search_path = yard", f"SET search_path = dock; {LATER}", None),
        ("postgres", "SET search_path = yard; RESET ALL", LATER, None),
        ("postgres", "SET ROLE app; RESET ROLE", LATER, None),
        ("postgres", "SET LOCAL search_path = yard", LATER, None),
        ("postgres", 'SET search_path = "$user", public, yard', LATER, None),
        ("postgres", "SELECT pg_catalog.set_config('search_path', '', false)", LATER, None),
        ("postgres", "ALTER FUNCTION f SET search_path = yard; UPDATE t SET role = 1", LATER, None),
        ("mysql", "SET NAMES utf8, @@session.sql_mode = 'ANSI'", "CREATE TABLE a (b real)", {"a"}),
        ("mysql", "/*!40101 SET @OLD=@@SQL_MODE, SQL_MODE='' */; /*!40101 SET SQL_MODE=@OLD */;", "DROP TABLE a", None),
    ],
)
def test_the_tables_that_a_setting_may_reach(engine, first, later, tables):
    planned = plan({"1_a.up.sql": first, "2_b.up.sql": later}, engine)
    assert list(planned.outcome.gaps_of_tables.values()) == ([tables] if tables else [])
    assert [note.partition(" sets ")[0] for note in planned.notes] == (["1_a.up.sql:1"] if tables else [])


def test_flyway_leaves_no_doubt_about_its_search_path_or_a_callbacks_setting():
    assert plan({"V1__a.sql": "SET search_path = yard", "V2__b.sql": LATER}).notes == []
    files = {"beforeEachMigrate.sql": "SET sql_mode = ''", "V1__a.sql": "DROP TABLE a", "V2__b.sql": "DROP TABLE b"}
    assert plan(files, "mysql").notes == []
