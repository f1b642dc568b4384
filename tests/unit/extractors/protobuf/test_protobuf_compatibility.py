"""The rules, on messages that protoc compiled, and against what the library decodes."""

from itertools import permutations

import pytest
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from headwater.model.compatibility.versions import compare_versions
from headwater.model.uri import parse_uri
from tests.support.extractors.protobuf import library_pool, read, write

ENUM = "E e = 1; enum E {{ ZERO = 0; {} }}".format
TIMESTAMP, DURATION = "google.protobuf.Timestamp", "google.protobuf.Duration"
# The fields before and after, and the changes. Those with ! break.
PROTO3 = [
    ("int32 a = 1; bool b = 2;", "bool b = 2; int32 a = 1;", []),
    ("", "int32 a = 1;", ["column-added a"]),
    ("int32 a = 1;", "", ["!column-dropped a"]),
    ("int32 a = 1;", "reserved 1;", ["column-dropped a"]),
    ("int32 a = 1;", "int32 b = 1;", ["column-renamed a"]),
    ("int32 a = 1;", "int32 a = 2; reserved 1;", ["!number-changed a"]),
    ("int32 a = 1; int32 b = 2;", "int32 b = 1; int32 a = 2;", ["!number-changed a", "!number-changed b"]),
    ("int32 a = 1; int32 b = 2;", "int32 b = 1;", ["!number-reused a", "!number-changed b"]),
    ("int32 a = 1;", "string b = 1;", ["!number-reused a"]),
    ("reserved 1 to 3;", "reserved 1, 2; int32 a = 3;", ["!number-reused a"]),
    ("reserved 1 to max;", "reserved 1 to 4, 6 to max;", ["!reserved-lifted None"]),
    ("reserved 1, 2;", "reserved 1 to 9;", []),
    ("int32 a = 1;", "int64 a = 1;", ["type-widened a"]),
    ("int64 a = 1;", "int32 a = 1;", ["!type-narrowed a"]),
    ("int32 a = 1;", "sint32 a = 1;", ["!type-changed a"]),
    ("string a = 1;", "repeated string a = 1;", ["!type-changed a"]),
    ("repeated int32 a = 1;", "int32 a = 1;", ["!type-changed a"]),
    ("repeated int32 a = 1;", "repeated int32 a = 1 [packed = false];", []),
    ("map<int32, string> a = 1;", "map<int64, bytes> a = 1;", ["type-widened a"]),
    ("map<int32, N> a = 1; message N {}", "map<string, N> a = 1; message N {}", ["!type-changed a"]),
    ("int32 a = 1;", "optional int32 a = 1;", ["not-null-lifted a"]),
    ("optional int32 a = 1;", "int32 a = 1;", ["not-null-added a"]),
    ("int32 a = 1;", "int32 a = 1 [deprecated = true];", ["comment-changed a"]),
    ("int32 a = 1;", 'int32 a = 1 [json_name = "b"];', ["definition-changed a"]),
    # Messages inside.
    ("N a = 1; message N { bool x = 1; }", "O a = 1; message O { bool x = 1; }", ["definition-changed a"]),
    (
        "repeated N a = 1; message N { int64 x = 1; }",
        "repeated N b = 1; message N { int32 x = 1; }",
        ["column-renamed a", "!type-narrowed a[].x"],
    ),
    (
        "map<bool, N> a = 1; message N { bool x = 1; bool y = 2; }",
        "map<bool, N> a = 1; message N { reserved 1; }",
        ["column-dropped a{}.x", "!column-dropped a{}.y"],
    ),
    ("N a = 1; message N { bool x = 1; }", "bytes a = 1;", ["!type-changed a"]),
    ("N a = 1; message N {}", "N a = 1; enum N { ZERO = 0; }", ["!type-changed a"]),
    (f"{TIMESTAMP} a = 1;", f"{DURATION} a = 1;", ["!type-changed a"]),
    ("M a = 1; bool b = 2;", "M a = 1;", ["!column-dropped b"]),
    # Oneofs.
    ("optional bool a = 1;", "oneof o { bool a = 1; bool b = 2; }", ["oneof-changed a", "column-added b"]),
    ("oneof o { bool a = 1; }", "optional bool a = 1;", ["oneof-changed a"]),
    (
        "oneof o { bool a = 1; bool b = 2; }",
        "oneof p { bool a = 1; bool b = 2; }",
        ["oneof-changed a", "oneof-changed b"],
    ),
    ("oneof o { bool a = 1; } optional bool b = 2;", "oneof o { bool a = 1; bool b = 2; }", ["!oneof-changed b"]),
    ("oneof o { bool a = 1; bool b = 2; }", "oneof o { bool a = 1; } optional bool b = 2;", ["!oneof-changed b"]),
    (
        "optional bool a = 1; optional bool b = 2;",
        "oneof o { bool a = 1; bool b = 2; }",
        ["!oneof-changed a", "!oneof-changed b"],
    ),
    # Enums.
    (ENUM(""), ENUM("A = 1;"), ["values-added e"]),
    (ENUM("A = 1;"), ENUM(""), ["!values-removed e"]),
    (ENUM("A = 1;"), ENUM("reserved 1;"), ["values-removed e"]),
    (ENUM("A = 1;"), ENUM("B = 1;"), ["definition-changed e"]),
    (ENUM("A = 1; B = 2;"), ENUM("A = 2; B = 1;"), ["!number-changed e"]),
    (ENUM("reserved 1;"), ENUM("A = 1;"), ["!number-reused e"]),
    (ENUM("reserved 1;"), ENUM(""), ["!reserved-lifted e"]),
]
PROTO2 = [
    ("", "required bool a = 1;", ["!required-added a"]),
    ("optional bool a = 1;", "required bool a = 1;", ["!required-added a"]),
    ("required bool a = 1;", "optional bool a = 1;", ["!required-lifted a"]),
    ("required bool a = 1;", "reserved 1;", ["!column-dropped a"]),
    ("optional int32 a = 1 [default = 1];", "optional int32 a = 1 [default = 2];", ["!default-changed a"]),
    ("optional int32 a = 1;", "optional int32 a = 1 [default = 0];", []),
    ("optional string a = 1;", 'optional string a = 1 [default = "0"];', ["!default-changed a"]),
    (
        "optional E e = 1; enum E { A = 1; B = 2; }",
        "optional E e = 1; enum E { B = 2; A = 1; }",
        ["!default-changed e"],
    ),
    ("optional int32 e = 1;", "optional E e = 1; enum E { A = 0; }", ["!type-narrowed e"]),
    ("optional group A = 1 {}", "optional A a = 1; message A {}", ["!type-changed a"]),
]
CASES = [("proto3", *case) for case in PROTO3] + [("proto2", *case) for case in PROTO2]

EXTREMES = {
    **dict.fromkeys(["int32", "sint32", "sfixed32", "Open"], (-(2**31), 2**31 - 1)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], (-(2**63), 2**63 - 1)),
    **dict.fromkeys(["uint32", "fixed32"], (2**32 - 1,)),
    **dict.fromkeys(["uint64", "fixed64"], (2**64 - 1,)),
    "bool": (True,),
    "float": (0.5,),
    "double": (0.5,),
    "string": ("é",),
    "bytes": (b"\xff",),
}


def changes(before, after):
    return compare_versions(parse_uri(before.uri), before, after)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """All earlier messages are compiled at once, and so are all later ones."""
    imports = 'import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";'
    compiled = []
    for version in (1, 2):
        folder = tmp_path_factory.mktemp("version")
        files = {
            f"{index:02}.proto": f'syntax = "{case[0]}"; package p{index}; {imports} message M {{ {case[version]} }}'
            for index, case in enumerate(CASES)
        }
        write(folder, files)
        compiled.append(read(folder, *files).declaration.assets)
    return list(zip(*compiled, strict=True))


@pytest.mark.parametrize("index", range(len(CASES)), ids=[f"{case[1]} -> {case[2]}" for case in CASES])
def test_rules(versions, index):
    before, after = versions[index]
    assert [f"{'!' * change.breaking}{change.kind} {change.column}" for change in changes(before, after)] == CASES[
        index
    ][3]
    assert changes(after, after) == []


def test_a_new_type_passes_just_when_the_library_reads_every_earlier_value_from_it(tmp_path):
    messages = "".join(f"message Of{type} {{ {type} a = 1; }}" for type in EXTREMES)
    write(tmp_path, {"all.proto": f'syntax = "proto3"; enum Open {{ ZERO = 0; }} {messages}'})
    assets = dict(zip(EXTREMES, read(tmp_path, "all.proto").declaration.assets, strict=True))
    pool = library_pool(tmp_path, ["all.proto"], tmp_path)
    classes = {type: GetMessageClass(pool.FindMessageTypeByName(f"Of{type}")) for type in EXTREMES}

    def survives(value, old, new):
        try:
            decoded = classes[new].FromString(classes[old](a=value).SerializeToString()).a
        except DecodeError:
            return False
        return decoded == (value.encode() if (old, new) == ("string", "bytes") else value)

    pairs = list(permutations(EXTREMES, 2))
    passing = {
        (old, new) for old, new in pairs if not any(change.breaking for change in changes(assets[old], assets[new]))
    }
    lossless = {(old, new) for old, new in pairs if all(survives(value, old, new) for value in EXTREMES[old])}
    # The language guide does not count a bool and an enum as compatible.
    assert passing == lossless - {("bool", "Open")}
