import re

import pytest

from headwater.extractors.sdk.nested_fields import MAX_COLUMNS
from tests.support.extractors.protobuf import PROTO3, columns_of, library_pool, read, read_in_place, write

ORDER = """\
// Copyright Acme.

syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";

/**
 * One order.
 *   Kept in postgres://app:hunter2@db/shop.
 */
message Order {
  /// Never reused.
  string id = 1;
  optional int32 priority = 2;  // Higher is sooner.
  repeated Line lines = 3;
  map<string, Line> by_sku = 4;
  Status status = 5;
  oneof payment {
    string voucher = 7;
    Line deposit = 6;
  }
  google.protobuf.Timestamp placed_at = 8;
  google.protobuf.StringValue note = 9 [deprecated = true, json_name = "remark"];
  Order parent = 10;
  reserved 11, 20 to 29;
  message Line {
    // What was bought.
    string sku = 1;
  }
}
enum Status { NEW = 0; PAID = 1; reserved 2 to 4; }
message Basket { option deprecated = true; }
"""
PROTO2 = """\
syntax = "proto2";
message Old {
  required int32 id = 1;
  optional string city = 2 [default = "Oslo"];
  // A found page.
  repeated group Result = 3 { required string url = 4; }
  optional Size size = 5;
  enum Size { LARGE = 2; SMALL = 1; }
  extensions 100 to 199;
}
message Clash { optional bool is_on = 1; optional bool isOn = 2; }
"""
EDITION = """\
edition = "{}";
message Modern {{
  int32 explicit = 1;
  int32 implicit = 2 [features.field_presence = IMPLICIT];
  int32 needed = 3 [features.field_presence = LEGACY_REQUIRED];
  Part part = 4 [features.message_encoding = DELIMITED];
  Shut shut = 5;
  message Part {{ bool on = 1; }}
  enum Shut {{ option features.enum_type = CLOSED; SHUT_A = 0; }}
}}
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    files = {
        "proto/order.proto": ORDER,
        "windows.proto": b"\xef\xbb\xbf" + ORDER.replace("shop;", "windows;").replace("\n", "\r\n").encode(),
        "mac.proto": ORDER.replace("shop;", "mac;").replace("\n", "\r"),
        "utf16.proto": ORDER.replace("shop;", "utf16;").encode("utf-16"),
        "latin.proto": (PROTO3 + "// Caf\xe9\nmessage Latin {}").encode("latin-1"),
        "old.proto": PROTO2,
        "2023.proto": EDITION.format(2023),
        "2024.proto": EDITION.format(2024) + "package later;",
        "enums.proto": PROTO3 + "enum Alone { ALONE = 0; }",
    }
    write(folder, files)
    return read(folder, *files)


@pytest.fixture(scope="module")
def assets(found):
    return {asset.display_name: asset for asset in found.declaration.assets}


def test_each_top_level_message_is_an_asset(found):
    order, basket = found.files["proto/order.proto"].assets
    assert order.uri == "protobuf://github.com/acme/shop/proto/order.proto:shop.Order"
    assert order.links[0].url == "https://github.com/acme/shop/blob/HEAD/proto/order.proto#L12"
    assert order.description == "One order.\n  Kept in postgres://app:***@db/shop."
    assert order.deprecated is None
    assert basket.deprecated == "Marked as deprecated in order.proto."
    assert basket.schema_.complete
    assert basket.schema_.columns == []


def test_fields_become_paths(assets):
    assert [(column.name, column.type, column.nullable) for column in assets["shop.Order"].schema_.columns] == [
        ("id", "string", False),
        ("priority", "int32", True),
        ("lines", "repeated shop.Order.Line", False),
        ("lines[].sku", "string", False),
        ("by_sku", "map<string, shop.Order.Line>", False),
        ("by_sku{}.sku", "string", False),
        ("status", "shop.Status", False),
        ("voucher", "string", True),
        ("deposit", "shop.Order.Line", True),
        ("deposit.sku", "string", False),
        ("placed_at", "google.protobuf.Timestamp", True),
        ("note", "google.protobuf.StringValue", True),
        ("parent", "shop.Order", True),
    ]


def test_what_is_said_of_a_field_is_kept(assets):
    columns = columns_of(assets["shop.Order"])
    comments = [columns[name].description for name in ("id", "priority", "lines[].sku", "status")]
    assert comments == ["Never reused.", "Higher is sooner.", "What was bought.", None]
    assert columns["status"].checks == ["one of NEW, PAID"]
    assert columns["status"].facts == {
        "number": 5,
        "kind": "enum",
        "values": {"NEW": 0, "PAID": 1},
        "reserved": [[2, 4]],
    }
    assert columns["voucher"].checks == ["oneof payment"]
    assert columns["priority"].checks == []
    assert columns["note"].tags == ["deprecated"]
    assert columns["note"].facts["jsonName"] == "remark"
    assert "jsonName" not in columns["placed_at"].facts
    assert columns["parent"].cut == "cycle"
    assert assets["shop.Order"].schema_.facts == {"reserved": [[11, 11], [20, 29]]}


def test_proto2(assets):
    columns = columns_of(assets["Old"])
    assert [(column.name, column.required, column.nullable, column.default) for column in columns.values()] == [
        ("id", True, False, None),
        ("city", False, True, "Oslo"),
        ("result", False, False, None),
        ("result[].url", True, False, None),
        ("size", False, True, "LARGE"),
    ]
    assert columns["result"].facts["kind"] == "group"
    assert columns["result"].description == "A found page."
    assert list(columns_of(assets["Clash"])) == ["is_on", "isOn"]  # Their JSON names are the same.


@pytest.mark.parametrize("name", ["Modern", "later.Modern"])
def test_editions(assets, name):
    columns = columns_of(assets[name])
    presence = [(columns[name].nullable, columns[name].required) for name in ("explicit", "implicit", "needed")]
    assert presence == [(True, False), (False, False), (False, True)]
    assert columns["part"].facts["kind"] == "group"
    assert columns["shut"].facts["closed"]


@pytest.mark.parametrize("package", ["windows", "mac", "utf16"])
def test_line_ends_and_encodings_do_not_matter(assets, package):
    saved, clean = assets[f"{package}.Order"], assets["shop.Order"]
    assert saved.description == clean.description
    assert saved.schema_.compact_json().replace(f"{package}.", "shop.") == clean.schema_.compact_json()


def test_a_comment_may_hold_any_bytes(assets):
    assert assets["shop.Latin"].description == "Caf\N{REPLACEMENT CHARACTER}"


def test_what_is_passed_over_is_noted(found):
    assert [asset.display_name for asset in found.files["enums.proto"].assets] == ["shop.Alone"]
    assert found.notes == ["The extensions of Old are not listed or checked."]


def test_messages_that_all_hold_each_other_are_cut(tmp_path):
    fields = " ".join(f"M{number} m{number} = {number + 1};" for number in range(8))
    write(tmp_path, {"web.proto": PROTO3 + "".join(f"message M{number} {{ {fields} }}" for number in range(8))})
    columns = read(tmp_path, "web.proto").declaration.assets[0].schema_.columns
    assert len(columns) <= MAX_COLUMNS
    assert [column.name for column in columns if "." not in column.name] == [f"m{number}" for number in range(8)]
    assert {column.cut for column in columns} == {None, "cycle", "size"}


@pytest.mark.parametrize("project", ["cloudevents", "feast", "opentelemetry"])
def test_public_files_have_the_fields_that_the_library_finds(public_data, tmp_path, project):
    root = public_data / "protobuf" / project
    names = sorted(file.relative_to(root).as_posix() for file in root.rglob("*.proto"))
    pool = library_pool(root, names, tmp_path)
    found = read_in_place(root, *names)
    assert list(found.files) == names
    assert found.declaration.assets
    for name, declaration in found.files.items():
        messages = {message.full_name: message for message in pool.FindFileByName(name).message_types_by_name.values()}
        assert {asset.display_name for asset in declaration.assets} == set(messages)
        for asset in declaration.assets:
            listed = {re.sub(r"\[\]|\{\}", "", column.name): column for column in asset.schema_.columns}
            expected = list(_library_fields(messages[asset.display_name], "", listed))
            assert [(path, column.facts["number"]) for path, column in listed.items()] == expected


def _library_fields(message, prefix, listed):
    for field in message.fields:
        path, inner = prefix + field.name, field.message_type
        yield path, field.number
        if inner and inner.GetOptions().map_entry:
            inner = inner.fields_by_name["value"].message_type
        if inner and inner.file.package != "google.protobuf" and not listed[path].cut:
            yield from _library_fields(inner, f"{path}.", listed)
