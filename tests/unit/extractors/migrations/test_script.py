"""What counts as code in a client's input. A word in a comment, a string or a dump's data must not."""

import pytest

from tests.support.extractors.migrations import plan


@pytest.mark.parametrize(
    ("engine", "sql", "code"),
    [
        ("postgres", "DO $a$ x $$ y $a$, $1, b$c$", "DO $____________$, $1, b$c$"),
        ("postgres", "/* /* a */ 'b */ 'c'", "                 '_'"),
        ("postgres", r"E'a\'b', 'c\', 1", "E'____', '__', 1"),
        ("postgres", "\\echo it's\nSELECT 'a'", "\\echo it's\nSELECT '_'"),
        ("postgres", "COPY t FROM stdin;\nit's\n\\.\n'a'", "COPY t FROM stdin;\n    \n  \n'_'"),
        ("postgres", "SELECT 'never closed", "SELECT 'never closed"),
        ("mysql", "/*!50001 SELECT '*/' */;", "         SELECT '__'   ;"),
        ("mysql", "--it's\n1--1 # it's\n'a'", "      \n1--1       \n'_'"),
        ("mysql", "/* /* */ `a``b`", "         `____`"),
        ("mysql", "DELIMITER $$\nDO 'a'$$ DO 1$$", "DELIMITER $$\nDO '_'$$ DO 1$$"),
        ("mssql", "SELECT [a]]b], '\nGO\n'\nGO", "SELECT [____], '____'\nGO"),
    ],
)
def test_comments_quotes_and_data_are_masked_in_place(engine, sql, code):
    assert plan({"1.sql": sql}, engine).steps[-1].code == code
