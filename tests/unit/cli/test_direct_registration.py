"""With a database URL a registration goes through no HTTP. It must fare exactly as one that does."""

import gzip
import subprocess
import sys
from dataclasses import replace

import pytest

from headwater import api
from headwater.client import ApiClient
from headwater.extractors.sdk.plan import Extraction, together
from headwater.model.declaration import Asset, Declaration, Edge, Workspace
from headwater.model.errors import HeadwaterError
from headwater.model.schema import Column, ForeignKey, Schema

COLUMN = Column(name="id")
KEY = ForeignKey(columns=["id"], references="x:b")


def changed(record, **fields):
    return record.model_copy(update=fields)


def asset(**fields):
    return {"assets": [changed(Asset(uri="x:a"), **fields)]}


def schema(**fields):
    return asset(schema_=changed(Schema(), **fields))


UNVALIDATED = {
    "fine": schema(columns=[COLUMN]),
    "no URI": asset(uri="nothing"),
    "an asset twice": {"assets": [Asset(uri="x:a"), Asset(uri="X:a")]},
    "a column twice": schema(columns=[COLUMN, COLUMN]),
    "a bad column": schema(columns=[changed(COLUMN, cut="other")]),
    "a number for a flag": schema(columns=[changed(COLUMN, nullable=1)]),
    "a mapping for a column": schema(columns=[{"name": "id", "description": "password=hunter2"}]),
    "a name to normalise": schema(foreign_keys=[changed(KEY, references="postgresql://DB/shop.public.b")]),
    "a password": asset(description="postgres://app:hunter2@db/shop"),
    "deep properties": asset(properties={"p": [[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]}),
    "half a character": asset(description="\ud800"),
    "two patterns": {"edges": [changed(Edge(from_="x:a.*", to="x:b"), to="x:b.*")]},
    "a workspace": {"workspaces": [Workspace(name="a")]},
    "too large": asset(description="x" * 2**20),
}


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("case", UNVALIDATED)
def test_it_is_stored_or_refused_as_a_request_is(case, tmp_path, sqlite_template, monkeypatch):
    empty = api.Registration(workspace="shop", type="test", name="one", declaration=Declaration())
    registration = changed(empty, declaration=changed(Declaration(), **UNVALIDATED[case]))
    batch = api.RegistrationBatch.model_construct(registrations=[registration])

    def outcome(name, register):
        (tmp_path / name).write_bytes(sqlite_template.read_bytes())
        with ApiClient(f"sqlite:///{tmp_path / name}") as client:
            client.check_ready()  # The application is built with the real limit.
            try:
                with monkeypatch.context() as patch:
                    patch.setattr(api, "MAX_BODY_BYTES", 2**20)
                    register(client)
            except HeadwaterError as error:
                return type(error), str(error)
            return client.export_as("json")

    sent = outcome("sent", lambda client: client._send("POST", "/registrations/batch", {}, batch))
    assert outcome("direct", lambda client: client.register_batch(batch)) == sent
    assert "hunter2" not in str(sent)


def test_it_loads_nothing_for_http_or_migrations(tmp_path):
    (tmp_path / "a.avsc").write_text('{"type": "record", "name": "a", "fields": []}')
    loaded = "{'fastapi', 'httpx', 'alembic'} & {*sys.modules}"
    script = f"import atexit, sys; atexit.register(lambda: print({loaded})); import headwater.__main__"
    arguments = [
        "register",
        "avro",
        "--files=a.avsc",
        "--repository=https://git.acme.io/shop",
        "--catalog=sqlite:///catalog.db",
    ]
    done = subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("1 created.\nset()\n"), done


def test_a_large_body_travels_as_gzip():
    assert api.encode_body("{}") == (b"{}", {"Content-Type": "application/json"})
    content, headers = api.encode_body(text := f'"{"x" * 10**6}"')
    assert (gzip.decompress(content).decode(), headers["Content-Encoding"]) == (text, "gzip")


def test_what_is_added_to_an_extraction_is_masked_too():
    found = together([Extraction(Declaration(assets=[Asset(uri="x:a")]))])
    leaking = changed(found.declaration.assets[0], description="postgres://app:hunter2@db/shop")
    again = replace(found, declaration=changed(found.declaration, assets=[leaking]))
    assert again.declaration.assets[0].description == "postgres://app:***@db/shop"
