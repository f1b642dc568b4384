"""What DuckDB's sniffer reads by itself, and the evidence for each step that Headwater adds to it."""

import io

import duckdb
import pytest

from headwater.extractors.s3.sampling import csv_prefix, load_csv
from headwater.model.errors import InvalidInputError

CSV = "id,name,weight\n1,Ann,1.5\n2,Bob,4.25\n"
CLEAN = [{"id": 1, "name": "Ann", "weight": 1.5}, {"id": 2, "name": "Bob", "weight": 4.25}]
MANY = 30_000


def rows_of(relation):
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


@pytest.fixture
def database():
    with duckdb.connect(config={"threads": 1}) as database:
        yield database


@pytest.fixture
def sniffer_alone(database, tmp_path):
    def read(text):
        (file := tmp_path / "raw.csv").write_text(text)
        try:
            return rows_of(database.read_csv(str(file)))
        except duckdb.Error:
            return None

    return read


@pytest.fixture
def headwater(database, tmp_path):
    def read(text):
        (file := tmp_path / "prefix.csv").write_text(csv_prefix(io.BytesIO(text.encode()), 2 * MANY, is_gzipped=False))
        load_csv(database, file, "sampled", 2 * MANY)
        return rows_of(database.table("sampled"))

    return read


LEFT_TO_THE_SNIFFER = {
    "clean": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "quotes": CSV.replace("Ann", '"Ann"'),
    "title": "Shipments of April\n\n" + CSV,
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "blank lines": CSV.replace("\n", "\n\n"),
}
MISREAD_BY_THE_SNIFFER = {
    "decimal commas": (CSV.replace(",", ";").replace(".", ","), CLEAN),
    "padded title": ("Shipments of April,,\nBy Ann,,\n" + CSV, CLEAN),
    "lines of spaces": (CSV.replace("\n", "\n  \n"), CLEAN),
    "rows of delimiters": (CSV + ",,\n,,\n", CLEAN),
    "trailing delimiters": (CSV.replace("\n", ",\n"), CLEAN),
    "a value that begins with #": (
        "id,n\n1,1\n#2,2\n3,3\n",
        [{"id": "1", "n": 1}, {"id": "#2", "n": 2}, {"id": "3", "n": 3}],
    ),
    "a long line": (f"id,text\n1,{'x' * 3_000_000}\n", [{"id": 1, "text": "x" * 3_000_000}]),
    "text after many numbers": ("id\n" + "1\n" * MANY + "x\n", [{"id": "1"}] * MANY + [{"id": "x"}]),
}


@pytest.mark.parametrize("name", LEFT_TO_THE_SNIFFER)
def test_where_the_sniffer_is_right_its_answer_stands(headwater, sniffer_alone, name):
    assert sniffer_alone(LEFT_TO_THE_SNIFFER[name]) == CLEAN
    assert headwater(LEFT_TO_THE_SNIFFER[name]) == CLEAN


@pytest.mark.parametrize("name", MISREAD_BY_THE_SNIFFER)
def test_where_the_sniffer_is_wrong_it_is_corrected(headwater, sniffer_alone, name):
    text, rows = MISREAD_BY_THE_SNIFFER[name]
    assert headwater(text) == rows
    assert sniffer_alone(text) != rows, "DuckDB reads this rightly now, so the step for it may go"


@pytest.mark.parametrize(
    ("text", "made_up", "cause"),
    [
        (CSV + "Total\n", ["id,name,weight"], "different numbers of fields"),
        ("1,Ann\n2,Bob\n", ["column0", "column1"], "no header"),
    ],
)
def test_where_the_sniffer_makes_up_columns_the_file_is_refused(headwater, sniffer_alone, text, made_up, cause):
    assert list(sniffer_alone(text)[0]) == made_up
    with pytest.raises(InvalidInputError, match=cause):
        headwater(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_prefix_may_end_inside_a_character(encoding, shift):
    header, row = "x" * shift + "name", "😀" * 500
    content = "\r\n".join([header, *[row] * 100]).encode(encoding)
    first, *rows = csv_prefix(io.BytesIO(content), 2, is_gzipped=False).removesuffix("\n").split("\n")
    assert first == header
    assert set(rows) == {row}
    assert len(rows) < 100
