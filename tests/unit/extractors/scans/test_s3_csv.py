"""What DuckDB's sniffer reads by itself, and the evidence for each step that Headwater adds to it."""

import io

import duckdb
import pytest

from headwater.extractors.s3.csv_dialect import load_csv
from headwater.extractors.s3.sampling import csv_prefix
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
    def read(text, header="auto"):
        (file := tmp_path / "prefix.csv").write_text(csv_prefix(io.BytesIO(text.encode()), 2 * MANY, is_gzipped=False))
        load_csv(database, file, "sampled", 2 * MANY, header)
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


def test_where_the_sniffer_makes_up_columns_the_file_is_refused(headwater, sniffer_alone):
    assert list(sniffer_alone(CSV + "Total\n")[0]) == ["id,name,weight"]
    with pytest.raises(InvalidInputError, match="different numbers of fields"):
        headwater(CSV + "Total\n")


PEOPLE = "Bob Ray,bob@example.com,DE02500105170137075030\nEve Orr,eve@example.com,DE02100500000054540402\n"
TOWNS = "Bob Ray,Paris\nEve Orr,Rome\nTom Day,Oslo\n"


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee,ann@example.com,DE02120300000000202051\n" + PEOPLE,
        "Ann Lee,ann@example.com,DE02120300000000202051\n",
        "Ann Lee,none given,n/a\n" + PEOPLE,
        "Ann Lee,,\n" + PEOPLE,
        "Ann Lee,Berlin\n" + TOWNS,
        "Ann Price,Kansas City\n" + TOWNS,
        "ann,admin\nbob,user\neve,guest\n",
        "Ann Lee\nBob Ray\n",
        "Mobile,Ann Lee\nLandline,Bob Ray\n",
        "Ann Lee,N/A\nBob Ray,5100\nEve Orr,4200\n",
        "Ann Lee,Secret\nBob Ray,5100\n",
        "Ann Lee,secret\nBob Ray,5100\nEve Orr,4200\n",
        "A17,Ann\n18,Bob\n19,Eve\n",
        "1,Ann\n2,Bob\n",
    ],
)
def test_no_cell_is_a_name_without_evidence(headwater, text):
    rows, first = headwater(text), text.split("\n")[0].split(",")
    assert list(rows[0]) == [f"column{number + 1}" for number in range(len(first))]
    assert len(rows) == text.count("\n")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("name,email,iban", PEOPLE),
        ("Inhaber,Anschrift,Konto", PEOPLE * 2),
        ("Full Name,City", TOWNS),
        ("name,birthplace", TOWNS),
        ("holder,birthplace", TOWNS),
        ("Planet,Mass", "Earth,5.9\nMars,0.6\n"),
        ("x,y", "1,2\n"),
        ("q1,q2", "1,2\n3,4\n"),
        ("id,name,2023,2024", "1,Ann,1.5,2.5\n"),
        ("name,city", TOWNS + "name,city\n" + TOWNS),
    ],
)
def test_a_header_keeps_its_names(headwater, header, rows):
    assert list(headwater(f"{header}\n{rows}")[0]) == header.split(",")


def test_a_header_of_text_may_end_in_a_delimiter(headwater):
    assert list(headwater(f"name,email,iban\n{PEOPLE}".replace("\n", ",\n"))[0]) == ["name", "email", "iban"]


def test_the_user_may_say_whether_there_is_a_header(headwater):
    text = "Holder,Birthplace\nBob,Paris\n"
    assert list(headwater(text)[0]) == ["column1", "column2"]
    assert list(headwater(text, "present")[0]) == ["Holder", "Birthplace"]
    assert list(headwater(CSV, "absent")[0]) == ["column1", "column2", "column3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_prefix_may_end_inside_a_character(encoding, shift):
    header, row = "x" * shift + "name", "😀" * 500
    content = "\r\n".join([header, *[row] * 100]).encode(encoding)
    first, *rows = csv_prefix(io.BytesIO(content), 2, is_gzipped=False).removesuffix("\n").split("\n")
    assert first == header
    assert set(rows) == {row}
    assert len(rows) < 100
