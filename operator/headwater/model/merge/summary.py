"""The little that a write must know of an entry. It is read from the entry's document, and the rest is skipped."""

import msgspec

from headwater.model.declarer import Origin
from headwater.model.entries import Standing


class _Part(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    pass


class _Declarer(_Part, frozen=True):
    name: str
    workspace: str
    origin: Origin
    standing: Standing
    guest_of: str | None = None


class _Schema(_Part, frozen=True):
    complete: bool = False


class Summary(_Part, frozen=True):
    """Of any kind of entry. The fields are named as there."""

    uri: str = ""
    workspace: str | None = None
    claimant: str | None = None
    declarers: tuple[_Declarer, ...] = ()
    drift: tuple[_Part, ...] = ()
    schema_: _Schema | None = msgspec.field(default=None, name="schema")
    schema_from: str | None = None
    from_: str | None = msgspec.field(default=None, name="from")
    copies_schema: bool = False
    aliases: tuple[str, ...] = ()
    previous_uris: tuple[str, ...] = ()
    symlinks: tuple[str, ...] = ()

    @property
    def is_placeholder(self) -> bool:
        return self.workspace is None and all(declarer.origin == "declared" for declarer in self.declarers)

    @property
    def schema_source(self) -> str | None:
        """The asset whose schema was read for its merge."""
        return self.from_ if self.copies_schema else self.schema_from

    def source_refusing(self, declarer_key: str) -> str | None:
        return next((declarer.guest_of for declarer in self.declarers if declarer.name == declarer_key), None)


summary_of = msgspec.json.Decoder(Summary).decode
