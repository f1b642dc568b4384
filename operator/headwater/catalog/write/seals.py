"""Seals, by which a write knows that an asset or an edge needs no merge.

A merge leaves a seal in the entry's row: a hash of what it stored, and a mark for each statement that went into it. A
statement needs no merge if it has its mark there, the hash still holds, and there are as many statements as marks.
Whatever else happens, be it an edit by hand, a restore or an upgrade, breaks the seal, and the next write merges.
"""

import functools
import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

import headwater
from headwater.model.declarer import Declarer

_LENGTH = 24
_RULES = ("model", "catalog/search", "catalog/write")
"""The code that decides what a merge stores."""
_encode = msgspec.msgpack.Encoder(enc_hook=vars, order="deterministic").encode


def mark(declarer: Declarer, body: str) -> str:
    return _hash(vars(declarer), body)


def seal(marks: Iterable[str], *facts: object) -> str:
    """`facts` are the entry's rows, and what its merge read besides the statements."""
    listed = " ".join(sorted(marks))
    return f"{_hash(rules_version(), listed, *facts)} {listed}"


def sealed_marks(stored: str, *facts: object) -> Collection[str] | None:
    """The marks in a seal, or None if it is broken."""
    hashed, _, listed = stored.partition(" ")
    return set(listed.split()) if hashed == _hash(rules_version(), listed, *facts) else None


def rules_version() -> str:
    return code_version(*_RULES)


@functools.cache
def code_version(*folders: str) -> str:
    """Taken from the code itself, so that nobody can forget to raise it, and two commits of one release differ."""
    package = Path(headwater.__file__).parent
    files = sorted(file for folder in folders for file in (package / folder).rglob("*.py"))
    return _hash(headwater.__version__, *(file.read_bytes() for file in files))


def _hash(*parts: object) -> str:
    return hashlib.sha256(_encode(parts)).hexdigest()[:_LENGTH]
