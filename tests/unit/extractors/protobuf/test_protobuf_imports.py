import pytest

from headwater.model.errors import InvalidInputError, UsageError
from tests.support.extractors.protobuf import PROTO3, columns_of, read, write


def cart(imported):
    return f'{PROTO3}import "{imported}";\nmessage Cart {{ Money total = 1; }}'


def money(field):
    return f"{PROTO3}message Money {{ int64 {field} = 1; }}"


def paths(found):
    return [list(columns_of(asset)) for asset in found.declaration.assets]


def problem(folder, files):
    write(folder, files)
    with pytest.raises(InvalidInputError) as raised:
        read(folder, next(iter(files)))
    return str(raised.value).replace(f"{folder}/", "")


def test_an_import_has_imports_of_its_own(tmp_path):
    files = {
        "money.proto": money("cents"),
        "line.proto": PROTO3 + 'import "money.proto"; message Line { Money price = 1; }',
        "cart.proto": PROTO3 + 'import "line.proto"; message Cart { repeated Line lines = 1; }',
    }
    write(tmp_path, files)
    assert paths(read(tmp_path, "cart.proto")) == [["lines", "lines[].price", "lines[].price.cents"]]


LAYOUTS = {
    "a folder above": {
        "proto/shop/v1/cart.proto": cart("shop/v1/money.proto"),
        "proto/shop/v1/money.proto": money("right"),
    },
    "the root that the package implies": {
        "proto/shop/cart.proto": cart("money.proto"),
        "proto/shop/money.proto": money("wrong"),
        "proto/money.proto": money("right"),
    },
    "not the file itself": {"a/money.proto": cart("money.proto"), "money.proto": money("right")},
    "a Go path": {"a/cart.proto": cart("github.com/acme/shop/b/money.proto"), "b/money.proto": money("right")},
    "a public import, among comments": {
        "cart.proto": cart("moved.proto") + '// import "gone.proto";\n/* import "gone.proto"; */',
        "moved.proto": PROTO3 + "option go_package = \"x//import 'y'\"; import /* ! */ public 'money.proto';",
        "money.proto": money("right"),
    },
    **{
        f"{name} with {text}": {
            "api/cart.proto": cart("money.proto"),
            "api/old/money.proto": money("wrong"),
            "lib/money.proto": money("right"),
            name: text,
        }
        for name, text in [
            ("buf.work.yaml", "directories: [api, lib]"),
            ("buf.yaml", "modules: [{path: api}, {path: lib}]"),
            ("buf.yaml", "build: {roots: [api, lib]}"),
        ]
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_roots_are_implied(tmp_path, layout):
    write(tmp_path, LAYOUTS[layout])
    found = read(tmp_path, next(iter(LAYOUTS[layout])))
    assert paths(found) == [["total", "total.right"]]
    assert found.notes == []


def test_the_nearest_vendored_copy_is_taken_with_a_note(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "shop/api/cart.proto": cart("acme/money.proto"),
        "shop/third_party/acme/money.proto": money("right"),
        "shop_old/acme/money.proto": money("wrong"),
    }
    write(tmp_path, files)
    found = read(tmp_path, "shop/api/cart.proto")
    assert paths(found) == [["total", "total.right"]]
    assert found.notes == ["Imports were taken from shop/third_party; --import-root overrides that."]


def test_copies_that_differ_need_a_stated_root(tmp_path):
    files = {"api/cart.proto": cart("money.proto"), "a/money.proto": money("wrong"), "b/money.proto": money("right")}
    assert problem(tmp_path, files) == (
        'api/cart.proto:2: the import "money.proto" could be any of a/money.proto, b/money.proto; '
        "choose with --import-root DIR"
    )
    found = read(tmp_path, "api/cart.proto", roots=[tmp_path / "b", tmp_path / "a"])
    assert paths(found) == [["total", "total.right"]]
    with pytest.raises(UsageError, match="c is not a folder"):
        read(tmp_path, "api/cart.proto", roots=[tmp_path / "c"])


def test_an_exported_copy_does_not_hide_a_buf_module(tmp_path):
    module = {"api/buf.yaml": "version: v1", "api/cart.proto": cart("money.proto"), "api/money.proto": money("right")}
    write(tmp_path, module | {"exported/money.proto": money("stale")})
    assert paths(read(tmp_path, "api/cart.proto", roots=[tmp_path / "exported"])) == [["total", "total.right"]]


def test_files_that_define_the_same_names_keep_their_own(tmp_path):
    files = {
        "eu/cart.proto": cart("money.proto"),
        "eu/money.proto": money("euros"),
        "us/cart.proto": cart("money.proto"),
        "us/money.proto": money("dollars"),
    }
    write(tmp_path, files)
    found = read(tmp_path, *files)
    assert paths(found) == [["total", "total.euros"], ["euros"], ["total", "total.dollars"], ["dollars"]]
    assert read(tmp_path, *reversed(files)) == found


GOOGLE = """
import "google/api/annotations.proto";
import "google/longrunning/operations.proto";
import "google/rpc/status.proto";
import "google/type/date.proto";
message Cart { google.type.Date day = 1; google.rpc.Status status = 2; }
service Carts { rpc Get(Cart) returns (google.longrunning.Operation) { option (google.api.http).get = "/cart"; } }
"""


def test_googles_common_files_need_not_be_committed(tmp_path):
    write(tmp_path, {"cart.proto": PROTO3 + GOOGLE})
    assert paths(read(tmp_path, "cart.proto")) == [
        ["day", "day.year", "day.month", "day.day", "status", "status.code", "status.message", "status.details"]
    ]


@pytest.mark.parametrize("folder", ["api", "third_party"])
def test_a_committed_copy_of_one_comes_first_also_for_the_others(tmp_path, folder):
    status = 'syntax = "proto3"; package google.rpc; message Status { int32 ours = 1; }'
    write(tmp_path, {"api/cart.proto": PROTO3 + GOOGLE, f"{folder}/google/rpc/status.proto": status})
    assert paths(read(tmp_path, "api/cart.proto"))[0][-2:] == ["status", "status.ours"]


def test_every_missing_import_is_named_with_what_to_do(tmp_path):
    text = PROTO3 + 'import "google/pubsub/v1/pubsub.proto";\nimport "validate/validate.proto";\nimport "mine.proto";'
    google, validate, mine, advice = problem(tmp_path, {"a.proto": text}).splitlines()
    assert google.startswith('a.proto:2: the import "google/pubsub/v1/pubsub.proto" was not found; it comes from')
    assert "protoc-gen-validate" in validate
    assert mine == 'a.proto:4: the import "mine.proto" was not found'
    assert "--import-root DIR" in advice


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.proto": PROTO3 + "message A {\n  string id = 1\n}"}, 'a.proto:4: Expected ";".'),
        (
            {"a.proto": cart("b/m.proto"), "b/m.proto": PROTO3 + "\nmessage Money { Coin coin = 1; }"},
            'b/m.proto:3: "Coin" is not defined.',
        ),
        (
            {"a.proto": PROTO3 + 'import "b.proto";', "b.proto": PROTO3 + 'import "a.proto";'},
            "a.proto:2: File recursively imports itself: a.proto -> b.proto -> a.proto",
        ),
        (
            {"a/a.proto": cart("../b.proto"), "b.proto": money("cents")},
            'a/a.proto:2: the import "../b.proto" must be a path from an import root',
        ),
        ({"a.proto": cart("b.proto"), "buf.yaml": "version: v2\n  modules: ["}, "buf.yaml:2: not YAML"),
        ({"a.proto": cart("b.proto"), "buf.yaml": b"version: v2\n# caf\xe9"}, "buf.yaml:2: it is not UTF-8"),
    ],
)
def test_an_error_names_its_file_and_line(tmp_path, files, expected):
    [line] = problem(tmp_path, files).splitlines()
    assert line.startswith(expected)
