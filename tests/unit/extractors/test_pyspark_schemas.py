import subprocess
import sys

import pytest

from headwater.extractors.code.pyspark.schemas import CsvSchemas
from headwater.model.errors import InvalidInputError


@pytest.mark.parametrize(
    "text",
    [
        'table_name,column_name,column_type\na,id,int\na,n,"decimal(9,2)"\n',
        "\ufeffTable Name;Column Name;Column Type\r\n\r\na;id;int\r\n;;\r\nA ; n ; decimal(9,2)",
        "Our tables,,\n\ncolumn_name,column_type,table_name,note\nid,int,a,x\nn,decimal(9,2),a\n",
    ],
)
def test_a_schema_file_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, newline="")
    assert CsvSchemas(tmp_path / "a.csv")("default.a") == [("id", "int"), ("n", "decimal(9,2)")]


def test_a_path_is_looked_up_without_its_globs_and_partitions(tmp_path):
    (tmp_path / "a.csv").write_text("table_name,column_name,column_type\nusers,id,bigint\n")
    schemas = CsvSchemas(tmp_path / "a.csv")
    for path in ("s3a://raw/users/*/*.json", "s3a://raw/users/2024/04/eu=1/", "data/users.csv"):
        assert schemas(path) == [("id", "bigint")]
    assert schemas("s3a://raw/users/deleted") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n", "no header with table_name"),
        ("table_name,column_name,column_type\na,id\n", "a.csv:2: the row has no column_type"),
    ],
)
def test_a_broken_schema_file(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InvalidInputError, match=cause):
        CsvSchemas(tmp_path / "a.csv")


def test_a_job_is_analysed_without_the_libraries_of_s3():
    code = "import sys, headwater.extractors.code.pyspark.extract; print({'boto3', 'duckdb'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
