import json
import subprocess
import sys

import pandas as pd
import pandera.pandas as pa
import pytest
import yaml

from headwater import api, extract
from headwater.client import ApiClient
from tests.support.extractors.running import run
from tests.support.extractors.user_code import ORDERS, ORDERS_TABLE, columns_of

MODEL = '''
    import pandera.pandas as pa

    class Orders(pa.DataFrameModel):
        """One row per order."""

        id: int = pa.Field(unique=True, ge=0)
        email: str = pa.Field(description="Buyer")
        total: float = pa.Field(nullable=True)
'''
FLAGS = ("pandera", "--object", "frames:Orders", "--uri", ORDERS)
EVERYTHING = pa.DataFrameSchema(
    {
        "id": pa.Column(int, [pa.Check.ge(0), pa.Check.in_range(1, 5, include_max=False)], unique=True, title="Key"),
        "state": pa.Column(str, [pa.Check.isin(["paid", "new"]), pa.Check.str_length(1, 4)], nullable=True),
        "code": pa.Column(str, [pa.Check.str_matches("^x"), pa.Check.ne("xx", raise_warning=True)], required=False),
        "at": pa.Column("datetime64[ns]", pa.Check.gt(pd.Timestamp("2020-01-01")), description="When"),
        r"sales_\d+": pa.Column(float, pa.Check.le(9.5), regex=True),
    },
    index=pa.MultiIndex([pa.Index(str, name="shop"), pa.Index(int, pa.Check.lt(10))]),
    checks=pa.Check.notin([-1]),
    unique=["state", "at"],
    description="All of it",
)


def stated(schema):
    (asset,) = run(extract.pandera(schema, uri=ORDERS)).declaration.assets
    return asset.compact_dict()


def drift(cli):
    return [(drift.get("column"), drift["field"]) for drift in cli.json("show", ORDERS)["drift"]]


def test_all_that_a_schema_says_is_kept():
    asset = stated(EVERYTHING)
    assert asset["description"] == "All of it"
    must = {"nullable": False, "required": True}
    assert asset["schema"]["columns"] == [
        {"name": "shop", "type": "str", **must, "facts": {"index": True}},
        {
            "name": "id",
            "type": "int64",
            **must,
            "unique": True,
            "description": "Key",
            "checks": [">= 0", ">= 1 and < 5"],
        },
        {"name": "state", "type": "str", "nullable": True, "required": True}
        | {"checks": ["in ('new', 'paid')", "length >= 1 and <= 4"]},
        {"name": "code", "type": "str", "nullable": False, "required": False}
        | {"checks": ["matches '^x'", "!= 'xx' (only warns)"]},
        {"name": "at", "type": "datetime64[ns]", **must, "description": "When", "checks": ["> '2020-01-01 00:00:00'"]},
    ]
    assert asset["schema"]["uniqueKeys"] == [["state", "at"]]
    assert asset["schema"]["checks"] == [
        "not in (-1)",
        "the index: int64, not null, < 10",
        r"each column matching 'sales_\d+': float64, not null, <= 9.5",
    ]


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize("minimal", [True, False])
def test_a_file_that_pandera_wrote_says_what_its_object_does(tmp_path, suffix, minimal):
    file = tmp_path / f"schema.{suffix}"
    getattr(pa.DataFrameSchema, f"to_{suffix}")(EVERYTHING, file, minimal=minimal)
    assert stated(file) == stated(EVERYTHING)


def test_a_models_own_checks_and_index_are_named():
    class Stays(pa.DataFrameModel):
        number: pa.typing.Index[int]
        nights: int = pa.Field(alias="Nights")
        note: str | None

        @pa.check("Nights")
        def is_even(cls, nights):
            return nights % 2 == 0

        @pa.dataframe_check(description="leaves after arriving")
        def in_order(cls, frame):
            return True

    asset = stated(Stays)
    columns = columns_of(asset)
    assert {name: column["required"] for name, column in columns.items()} == {
        "number": False,
        "Nights": True,
        "note": False,
    }
    assert columns["Nights"]["checks"] == ["is_even"]
    assert asset["schema"]["checks"] == ["leaves after arriving"]


@pytest.mark.parametrize(
    "column",
    [
        "{dtype: int64, greater_than: 0, unique: true}",
        "{dtype: int64, checks: {greater_than: 0}, unique: true}",
        "{dtype: int64, checks: [{min_value: 0, options: {check_name: greater_than}}], unique: true}",
        "{dtype: int64, checks: [{value: 0, options: {check_name: greater_than, ignore_na: true}}], unique: true}",
        "{pandas_dtype: int64, checks: {greater_than: 0}, allow_duplicates: false}",
    ],
)
def test_every_spelling_of_a_column_reads_alike(tmp_path, column):
    (tmp_path / "s.yaml").write_text(f"\ufeffcolumns:\r\n  n: {column}\r\n")
    assert stated(tmp_path / "s.yaml")["schema"]["columns"] == [
        {"name": "n", "type": "int64", "nullable": False, "required": True, "unique": True, "checks": ["> 0"]}
    ]


def test_a_file_may_name_checks_that_only_the_users_code_has(cli, write):
    write(
        "s.yml", "columns:\n  ? [a, b]\n  : checks: {divides: {by: 3}}\n  c: {greter_than: 1}\nchecks: {sorted: null}"
    )
    assert (
        "s.yml:4: the column c has the key greter_than"
        in cli("register", "pandera", "--files", "*.yml", *FLAGS[3:]).err
    )
    asset = cli.json("show", ORDERS)
    assert columns_of(asset)["a.b"]["checks"] == ["divides(by=3)"]
    assert asset["schema"]["checks"] == ["sorted"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("columns:\n  a: {}\n  b: {dtype: integr}", "s.yaml:3: cannot read the column b: data type 'integr'"),
        ("columns:\n  a: {nullable: 'no'}", "s.yaml:2: cannot read the column a: nullable must be true or false"),
        ("columns:\n  a: {checks: [5]}", "s.yaml:2: cannot read the column a: a check in a list needs"),
        ("columns:\n  a: {}\n b: [", "s.yaml:3: not YAML"),
        ("columns: &a [*a, *a]", "more than 1,000,000 values"),
        ("columns: {a: {title: 2024}}\nunique: true", "s.yaml:2: the schema's unique must list columns"),
        ("kind: DataAsset", "s.yaml: not a Pandera schema"),
    ],
)
def test_a_wrong_file_is_named_and_nothing_is_lost(cli, write, text, message):
    flags = ("register", "pandera", "--files", "s.yaml", "--uri", ORDERS)
    write("s.yaml", "columns: {kept: {}}")
    cli.ok(*flags)
    write("s.yaml", text)
    result = cli(*flags)
    assert result.code == 1
    assert list(columns_of(cli.json("show", ORDERS))) == ["kept"]
    assert message in result.err


@pytest.mark.parametrize("table_first", [True, False])
@pytest.mark.parametrize("workspace", ["default", "science"])
def test_the_table_keeps_its_schema_and_only_real_disagreement_is_drift(
    cli, write, store_table, table_first, workspace
):
    write("frames.py", MODEL)
    steps = [store_table, lambda: cli.ok("register", *FLAGS, "--workspace", workspace)]
    for step in steps if table_first else reversed(steps):
        step()
    assert drift(cli) == []
    assert columns_of(cli.json("show", ORDERS))["id"]["checks"] == [">= 0"]

    wrong = MODEL.replace("email: str", "email: int").replace("nullable=True", "unique=True")
    write("frames.py", wrong + "        gone: int\n        maybe: int | None\n")
    cli.ok("register", *FLAGS, "--workspace", workspace)
    assert drift(cli) == [("email", "type"), ("total", "nullable"), ("total", "unique"), ("gone", "exists")]
    asset = cli.json("show", ORDERS)
    assert asset["workspace"] == "default"
    assert asset["schema"]["complete"] is True
    assert [column["type"] for column in asset["schema"]["columns"]] == ["bigint", "text", "numeric(10,2)"]


def test_a_strict_schema_drifts_where_the_table_has_more(cli, write, store_table):
    store_table()
    write("s.json", json.dumps({"columns": {"ID": {}, "email": {}}, "unique": ["ID", "email"], "strict": True}))
    cli.ok("register", "pandera", "--files", "s.json", "--uri", ORDERS)
    assert drift(cli) == [("total", "exists")]


def test_manifests_annotate_the_table_without_drift(cli, write, store_table):
    write("frames.py", MODEL)
    assert cli.json("register", *FLAGS, "--dry-run")["changes"]
    assert cli.uris() == []
    manifests = cli.ok("register", *FLAGS, "--workspace", "team/team", "-o", "yaml")
    assert yaml.safe_load(manifests)["spec"]["role"] == "Annotate"
    workspace = "apiVersion: headwater.dev/v1alpha1\nkind: Workspace\nmetadata: {name: team, namespace: team}\n---\n"
    cli.ok("apply", "-f", "-", stdin=workspace + manifests)
    store_table()
    assert drift(cli) == []
    assert columns_of(cli.json("show", ORDERS))["email"]["description"] == "Buyer"


def test_check_compares_with_the_table_and_with_what_was_registered(cli, write, store_table):
    def breaking():
        changes = json.loads(cli("check", *FLAGS, "-o", "json").out)["changes"]
        return [(change["kind"], change["column"]) for change in changes if change["breaking"]]

    store_table()
    write("frames.py", MODEL)
    assert breaking() == []
    write("frames.py", MODEL + "        gone: int\n")
    assert breaking() == [("expectation-unmet", "gone")]
    cli.ok("register", *FLAGS)
    assert breaking() == []
    assert cli.json("register", *FLAGS)["changes"] == []
    write("frames.py", MODEL)
    assert breaking() == [("column-dropped", "gone")]


@pytest.mark.parametrize(
    ("reference", "code", "message"),
    [
        ("shop.raises:X", 1, "shop/helper.py:2: cannot load shop.raises:X: KeyError: 'NO_SUCH_SETTING'"),
        ("shop/raises.py:X", 1, "shop/helper.py:2: cannot load"),
        ("shop.syntax:X", 1, "shop/syntax.py:2: cannot load shop.syntax:X: SyntaxError"),
        ("shop.exits:X", 1, "shop/exits.py:1: cannot load shop.exits:X: SystemExit: 0"),
        ("shop.needs:X", 1, "shop/needs.py:1: cannot load shop.needs:X: ModuleNotFoundError: No module named 'absent'"),
        ("shop.connects:X", 1, "postgres://app:***@db"),
        ("shop:number", 1, "The object is of the type int"),
        ("shop:other", 2, "shop has nothing called other"),
        ("shop.absent:X", 2, "found no module shop.absent"),
        ("shop.Orders", 2, "--object: write it as module:name"),
    ],
)
def test_a_module_that_fails_is_named_with_file_and_line(cli, write, reference, code, message):
    write("shop/__init__.py", "number = 1")
    write("shop/raises.py", "from . import helper")
    write("shop/helper.py", "import os\nos.environ['NO_SUCH_SETTING']")
    write("shop/syntax.py", "pass\nclass")
    write("shop/exits.py", "raise SystemExit(0)")
    write("shop/needs.py", "import absent")
    write("shop/connects.py", "raise OSError('no answer from postgres://app:hunter2@db')")
    result = cli("register", "pandera", "--object", reference, "--uri", ORDERS)
    assert result.code == code
    assert result.out == ""
    assert message in result.err


def test_what_a_module_prints_stays_out_of_the_result(write):
    noise = "    import atexit, os\n    print('one')\n    os.system('echo two')\n    atexit.register(print, 'three')\n"
    write("frames.py", MODEL + noise)
    command = [sys.executable, "-P", "-m", "headwater", "register", *FLAGS, "-o", "yaml"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert yaml.safe_load(done.stdout)["kind"] == "DataAsset"
    assert done.stderr.split() == ["one", "two", "three"]


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "headwater.extractors.pandera.extract", raising=False)
    monkeypatch.setitem(sys.modules, "pandera.api.base.model", None)
    result = cli("register", *FLAGS)
    assert result.code == 3
    assert "pip install 'headwater[pandera]'" in result.err


def test_a_migration_that_breaks_an_expectation_fails_its_check(cli, write, store_table, tmp_path):
    store_table()
    write("frames.py", MODEL)
    cli.ok("register", *FLAGS, "--workspace", "science")
    migrated = ORDERS_TABLE | {"columns": [{"name": "id", "type": "text"}, *ORDERS_TABLE["columns"][1:]]}
    request = api.CheckRequest(
        declaration={"assets": [{"uri": ORDERS, "schema": migrated}]}, replaces="Registration/default/postgres/db"
    )
    with ApiClient(f"sqlite:///{tmp_path}/default.db") as client:
        broken = [change.message for change in client.check(request).changes if change.kind == "statement-broken"]
    assert broken == [f"Registration/science/pandera/{ORDERS} states type: int64 for id, which would be text"]


def test_a_checks_error_is_not_shown_as_what_holds():
    schema = pa.DataFrameSchema(checks=pa.Check(bool, error="price is negative"))
    assert stated(schema)["schema"]["checks"] == ["never fails with 'price is negative'"]
