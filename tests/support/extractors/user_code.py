"""A folder of the user's own modules, from which the command line is run."""

import sys
import textwrap

import pytest

from headwater import api
from headwater.client import ApiClient
from headwater.model.declaration import Asset, Declaration

ORDERS = "postgres://db:5432/shop.public.orders"
ORDERS_TABLE = {
    "complete": True,
    "columns": [
        {"name": "id", "type": "bigint", "nullable": False, "unique": True},
        {"name": "email", "type": "text", "nullable": False, "unique": False},
        {"name": "total", "type": "numeric(10,2)", "nullable": True, "unique": False},
    ],
    "primaryKey": ["id"],
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file. A module is then imported afresh, as it would be by the next command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        forget()

    yield write
    forget()


@pytest.fixture
def store_table(tmp_path):
    """Registers the table as an extractor that reads a database would, beside another."""

    def store(workspace="default"):
        other = Asset(uri=f"{ORDERS}_old", schema_=ORDERS_TABLE)
        declaration = Declaration(assets=[Asset(uri=ORDERS, sub_type="Table", schema_=ORDERS_TABLE), other])
        with ApiClient(f"sqlite:///{tmp_path}/default.db") as client:
            client.register(api.Registration(workspace=workspace, type="postgres", name="db", declaration=declaration))

    return store


def columns_of(asset):
    return {column["name"]: column for column in asset["schema"]["columns"]}
