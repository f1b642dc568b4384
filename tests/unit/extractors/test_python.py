import pytest

EMITTER = """
    def track(payload, flush=False): ...

    class Tracker:
        def send(self, payload): ...
"""


@pytest.fixture
def project(project):
    project.write({"src/shop/__init__.py": "", "src/shop/tracking.py": EMITTER})
    project.flags = (
        *("python", "--emitter-file-path=src/shop/tracking.py", "--emitter-function=track"),
        *("--emitter-payload-parameter=payload", "--event-name-key=_type"),
    )
    return project


def without_key(events):
    return {name: {key: type for key, type in fields.items() if key != "_type"} for name, fields in events.items()}


def test_types_come_from_the_checker_and_nothing_is_run_or_guessed(project):
    code = """
        import datetime, decimal, uuid
        import not_installed
        from shop.tracking import track

        raise_on_import = open("ran", "w")

        class User:
            email: str | None
            tags: list[str]

        def sign_up(user: User, count: int, anything):
            track({
                "_type": "Signed Up", "at": datetime.datetime.now(), "id": uuid.uuid4(), "email": user.email,
                "tags": user.tags, "price": count * 1.5, "sum": decimal.Decimal(1), "ok": count > 1,
                "what": anything, "else": not_installed.value(),
                "cart": {"items": [{"sku": "a"}, {"sku": "b", "n": 1}]},
            })
    """
    assert project.events({"src/shop/users.py": code}) == {
        "Signed Up": {
            **{"_type": "str", "at": "datetime", "id": "UUID", "email": "str?", "tags": "list[str]", "price": "float"},
            **{"sum": "Decimal", "ok": "bool", "what": "unknown", "else": "unknown", "cart": "dict"},
            **{"cart.items": "list[dict]", "cart.items[].sku": "str", "cart.items[].n?": "int"},
        }
    }
    (asset,) = project.assets.values()
    assert asset["uri"] == "python://github.com/acme/shop:Signed Up"
    assert asset["links"][0]["url"] == "https://github.com/acme/shop/blob/HEAD/src/shop/users.py#L12"
    assert not list(project.root.parent.rglob("ran"))
    project.cli.ok("validate", "-f", "-", stdin=project.run("register", "-o", "yaml").out)


def test_calls_are_found_by_what_they_mean_and_not_by_their_name(project):
    code = """
        import shop.tracking as t
        from shop import emit
        from .tracking import track as log
        from other import track

        send = t.track
        t.track({"_type": "module"})
        emit({"_type": "re-export"})
        log(flush=True, payload={"_type": "keyword"})
        send({"_type": "variable"})
        track({"_type": "another function"})
        callbacks = [lambda: log({"_type": "lambda"})]
    """
    files = {"src/shop/__init__.py": "from .tracking import track as emit", "src/shop/a.py": code}
    files |= {
        "other.py": "def track(payload): ...",
        "tests/test_a.py": "from shop import emit\nemit({'_type': 'test'})",
    }
    assert set(project.events(files, "--exclude=tests")) == {"module", "re-export", "keyword", "variable", "lambda"}
    assert "Found 5 call sites and resolved 5" in project.notes


def test_no_call_is_missed_in_silence(project):
    code = """
        # type: ignore
        import functools, sys
        from shop.tracking import track

        track({"_type": "in an ignored file"})
        later = functools.partial(track, {"_type": "as a value"})
        if sys.platform == "beos":
            track({"_type": "elsewhere"})

        def sign_up(count: int):
            if not isinstance(count, int):
                track({"_type": "against the types", "n": 1})
    """
    lost = "from renamed.tracking import track\ntrack({'_type': 'lost'})"
    assert set(project.events({"a.py": code, "b.py": lost})) == {"in an ignored file", "elsewhere", "against the types"}
    assert "a.py:6: it passes track on as a value" in project.notes
    assert "b.py:2: it calls track on something" in project.notes


def test_a_compiled_module_has_the_types_of_its_stub_and_vaguer_types_give_way(project):
    code = """
        from shop.fast import Session
        from shop.tracking import track

        def work(session: Session, counts: dict[str, int]):
            track({"_type": "a", "user": session.user, "tags": [], "counts": counts})
            track({"_type": "a", "user": "", "tags": ["x"], "counts": {}})
    """
    found = project.events({"a.py": code, "src/shop/fast.pyi": "class Session:\n    user: str"})
    assert without_key(found) == {"a": {"user": "str", "tags": "list[str]", "counts": "dict"}}


def test_methods(project):
    code = """
        from shop.tracking import Tracker

        class Loud(Tracker):
            def send(self, payload):
                super().send(payload)

        class Mailer:
            def send(self, payload): ...

        class Service:
            def __init__(self, tracker: Tracker | None):
                self.tracker, self.loud, self.mailer = tracker, Loud(), Mailer()

            def work(self, untyped):
                self.tracker.send({"_type": "attribute"})
                self.loud.send({"_type": "override"})
                Tracker.send(self.loud, {"_type": "unbound"})
                self.mailer.send({"_type": "mail"})
                untyped.send({"_type": "perhaps"})
    """
    assert set(project.events({"a.py": code}, "--emitter-function=Tracker.send")) == {
        "attribute",
        "override",
        "unbound",
    }
    assert "a.py:19: it calls send on something whose type is not known" in project.notes


def test_payloads_are_followed_through_variables_merges_assignments_and_branches(project):
    code = """
        from shop.tracking import track

        COMMON = {"app": "shop", "version": 3}

        def context(user_id: int) -> dict:
            return {"user": user_id}

        def merged(extra: dict[str, int], flag: bool):
            track({**COMMON, **context(1), "_type": "spread", **({"flag": True} if flag else {})})
            track(COMMON | {"_type": "union", "version": "x"})
            track(dict(_type="call", n=1))
            track({"_type": "open", "n": 1, **extra})

        def assigned(flag: bool, names: list[str]):
            payload = {"_type": "assigned", "gone": 1, "inner": {}}
            payload["n"] = 1.5
            payload["inner"]["deep"] = True
            payload.update({"u": 1}, v="x")
            payload |= {"w": b""}
            del payload["gone"]
            if flag:
                payload["maybe"] = 1
            for name in names:
                payload["last"] = name
            track(payload)
            payload["too_late"] = 1

        def branches(kind: int):
            if kind == 1:
                payload = {"_type": "one", "a": 1}
            elif kind == 2:
                payload = {"_type": "two", "b": "x"}
            else:
                return
            payload["both"] = kind
            track(payload)
    """
    assert without_key(project.events({"a.py": code})) == {
        "spread": {"app": "str", "version": "int", "user": "int", "flag?": "bool"},
        "union": {"app": "str", "version": "str"},
        "call": {"n": "int"},
        "open": {"n": "int"},
        "assigned": {"inner": "dict", "inner.deep": "bool", "n": "float", "u": "int", "v": "str", "w": "bytes"}
        | {"maybe?": "int", "last?": "str"},
        "one": {"a": "int", "both": "int"},
        "two": {"b": "str", "both": "int"},
    }
    assert [name for name, asset in project.assets.items() if not asset["schema"]["complete"]] == ["open"]


def test_typed_dicts_dataclasses_and_pydantic_models(project):
    code = """
        import dataclasses, datetime
        from typing import Literal, NotRequired, TypedDict
        from pydantic import BaseModel, Field
        from shop.tracking import track

        class Viewed(TypedDict):
            _type: Literal["viewed"]
            page: str
            referrer: NotRequired[str]

        class Named(TypedDict):
            _type: str
            n: int | None

        @dataclasses.dataclass
        class Node:
            _type: str
            parent: "Node | None" = None

        class Base(BaseModel):
            at: datetime.datetime

        class Paid(Base):
            kind: str = Field("paid", alias="_type")
            note: str | None = None
            card: str = ""

        def work(viewed: Viewed):
            track(viewed)
            named: Named = {"_type": "named", "n": 1}
            track(named)
            track(Named(_type="called", n=None))
            track(dataclasses.asdict(Node("node")))
            track(Node(_type="instance"))
            track(Paid(at=datetime.datetime.now()).model_dump(by_alias=True, exclude={"card"}, exclude_none=True))
    """
    assert without_key(project.events({"a.py": code})) == {
        "viewed": {"page": "str", "referrer?": "str"},
        "named": {"n": "int?"},
        "called": {"n": "int?"},
        "node": {"parent": "Node?"},
        "instance": {"parent": "Node?"},
        "paid": {"at": "datetime", "note?": "str"},
    }
    assert project.assets["node"]["schema"]["columns"][1]["cut"] == "cycle"


def test_names_in_constants_and_enums_and_those_that_cannot_be_resolved(project):
    names = """
        import enum
        PREFIX = "cart"
        ADDED = f"{PREFIX}_added"

        class Kind(str, enum.Enum):
            PAID = "paid"
            SENT = "sent"

        class Auto(enum.StrEnum):
            LOST = enum.auto()

        class Names:
            EMPTIED = PREFIX + "_emptied"
    """
    code = """
        import os
        from shop import names
        from shop.names import Auto, Kind, Names
        from shop.tracking import track

        for name in ("first", "second"):
            track({"_type": name})
        track({"_type": names.ADDED})
        track({"_type": Names.EMPTIED})
        track({"_type": Kind.PAID})
        track({"_type": Kind.SENT.value})
        track({"_type": Auto.LOST})
        track({"_type": os.environ["NAME"]})
        track({"nameless": 1})
    """
    found = project.events({"src/shop/names.py": names, "a.py": code})
    assert set(found) == {"first", "second", "cart_added", "cart_emptied", "paid", "sent", "lost"}
    assert project.notes.splitlines() == [
        "Found 8 call sites and resolved 6: 7 events, with a type for 7 of 7 fields.",
        *(f"a.py:{line}: its event's name cannot be resolved." for line in (13, 14)),
    ]


def test_wrappers_are_followed_and_sites_merge(project):
    code = """
        from typing import Any
        from shop.tracking import track

        def emit(name: str, properties: dict[str, Any] | None = None, **more):
            track({"_type": name, "app": "shop", **(properties or {}), **more})

        def cart(verb: str, **more):
            emit(f"cart_{verb}", **more)

        def unused(name: str):
            track({"_type": name})

        emit("paid", {"total": 1, "coupon": "x"})
        emit("paid", total=1.5)
        cart("emptied", items=2)
    """
    assert without_key(project.events({"a.py": code})) == {
        "paid": {"app": "str", "total": "float | int", "coupon?": "str"},
        "cart_emptied": {"app": "str", "items": "int"},
    }
    assert project.sites("paid") == ["a.py:13", "a.py:14"]
    assert "a.py:11: its event's name" in project.notes


def test_a_constructor_that_emits_is_followed_through_its_subclasses(project):
    code = """
        from shop.tracking import track

        class Event:
            def __init__(self, name: str):
                track({"_type": name})

        class Refund(Event):
            def __init__(self, reason: str):
                super().__init__("refunded")

        Event("paid")
        Refund("broken")
    """
    assert without_key(project.events({"a.py": code})) == {"paid": {}, "refunded": {}}


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("one._type", {"a": {"n": "int"}}),
        ("many.[0]._type", {"b": {"x": "str"}}),
        ("many.[*]._type", {"b": {"x": "str"}, "c": {"y": "bool"}}),
    ],
)
def test_the_event_is_the_object_that_holds_the_key(project, key, expected):
    code = """
        from shop.tracking import track
        track({"one": {"_type": "a", "n": 1}, "many": [{"_type": "b", "x": ""}, {"_type": "c", "y": True}], "sent": 1})
    """
    assert without_key(project.events({"a.py": code}, f"--event-name-key={key}")) == expected


def test_check_names_the_file_and_line_of_a_removed_field(project):
    call = "from shop.tracking import track\n\ntrack({'_type': 'paid', %s})"
    project.events({"a.py": call % "'total': 1, 'card': ''", "b.py": call % "'total': 1, 'card': ''"})
    assert project.run("check").code == 0
    project.write({"b.py": call % "'total': 1"})
    result = project.run("check")
    assert result.code == 1
    assert "Field no longer always sent at b.py:3" in result.out
    project.write({"a.py": call % "'total': 1"})
    assert "Field no longer sent at a.py:3, b.py:3" in project.run("check").out


def test_broken_files_and_emitters_that_do_not_exist(project):
    files = {
        "a.py": "from shop.tracking import track\ntrack({'_type': 'a'})",
        "old.py": "x = 1\nprint 'hello'",
        "x.py": "break",
    }
    files |= {
        "new.py": "type Pair[T] = tuple[T, T]",
        "scripts/email.py": "",
        "one/conftest.py": "",
        "two-b/conftest.py": "",
    }
    assert list(project.events(files)) == ["a"]
    assert [line.partition(": ")[0] for line in project.notes.splitlines()[1:]] == ["old.py:2", "x.py:1"]
    for flag, listing in {
        "--emitter-function=trak": "it has track, Tracker.send",
        "--emitter-payload-parameter=body": "it has payload, flush",
        "--emitter-file-path=tracking.py": "it has src/shop/tracking.py",
    }.items():
        result = project.run("register", flag)
        assert result.code == 1, result
        assert listing in result.err
    project.write({"a.py": "track({'_type': 'a'"})
    assert "a.py:1" in project.run("register").err
    assert len(project.cli.uris()) == 1
