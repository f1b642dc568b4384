import json

import pytest

from headwater.catalog.db.sql import siblings, uri_of
from headwater.model.entries import AssetEntry, EdgeEntry
from headwater.model.structs import as_record, plain_json, read_plain
from headwater.model.uri import parse_uri

DECLARED = {"workspace": "shop", "origin": "declared"}
ASSET = {
    "uri": "x:a",
    "description": 'Größe "in" \\ cm\n\x00\u2028 😀',
    "properties": {"whole": 10**30, "real": 1.0, "tiny": 1e-300, "no": False, "nested": {"a": [None, []]}},
    "links": [{"name": "code", "url": "https://git.acme.io"}],
    "schema": {
        "columns": [{"name": "a"}, {"name": "b", "nullable": False, "tags": ["pii"], "facts": {"number": 2}}],
        "uniqueKeys": [["a", "b"]],
        "foreignKeys": [{"columns": ["a"], "references": "x:b"}],
    },
    "grants": [{"principal": "app", "privileges": ["read"], "declarer": "one", **DECLARED}],
    "security": {},
    "declarers": [{"name": "one", "standing": "active", **DECLARED}],
    "drift": [{"declarer": "two", "field": "type", "stated": ["int"]}],
}
EDGE = {"from": "x:a", "to": "x:b.*", "columns": [{"from": "a", "to": "b"}], "indirectColumns": [{"from": "c"}]}

URIS = [
    *("x:a", "x:b", "x:a.", "x:a.b", "x:a:b/c", 'x:"a.b"', 'x:"a.b"c', "x:é", "x:éa", "x:/a"),
    *("x://a", "x://b", "x://a.b", "x://a/b", "kafka://b:1", "kafka://b:2", "kafka://b/a.v1", "kafka://[::1]/a"),
    *("postgres://db/a", "postgres://db/a.b", 'postgres://db/a."B"', 'postgres://db/a."b.c"', "bigquery:p.d.T"),
    *("file:///tmp/a.csv", "file:///tmp/a.json", "s3://b/a//c", "abfss://box@account/a"),
]


@pytest.mark.parametrize(("kind", "fields"), [(AssetEntry, ASSET), (AssetEntry, {"uri": "x:a"}), (EdgeEntry, EDGE)])
def test_a_plain_record_has_the_json_of_its_record(kind, fields):
    record = kind(**fields)
    found = read_plain(kind, record.compact_json())
    assert json.dumps(json.loads(plain_json(found))) == json.dumps(record.model_dump(mode="json"))
    assert as_record(kind, found) == record


def test_a_key_reads_as_its_uri_and_shares_its_siblings_stems():
    keys = [str(parse_uri(uri)) for uri in URIS]
    assert [uri_of(key) for key in keys] == [parse_uri(key) for key in keys]
    groups = list(siblings(keys))
    assert len(groups) < len(keys)
    assert {key: one.stems() for one, group in groups for key in group} == {key: uri_of(key).stems() for key in keys}
