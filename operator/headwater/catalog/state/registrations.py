"""What a registration records of its run: the files that it read, and the digest by which a repeat is known."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Self

from sqlalchemy import Connection, update

from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.tables import declarers
from headwater.catalog.declarers import input_hashes
from headwater.catalog.write.replace import Write, WriteResult, replace_declarations
from headwater.catalog.write.seals import rules_version
from headwater.model.declarer import Declarer


class RunRecord(NamedTuple):
    """Stored as the declarer's input hash, so that any other write of the declarer removes it."""

    inputs: Sequence[str]
    digest: str | None = None
    notes: Sequence[str] = ()

    def text(self) -> str:
        """No input holds a control character."""
        return "\n".join(self.inputs) + (f"\t{json.dumps([rules_version(), *self[1:]])}" if self.digest else "")

    @classmethod
    def parse(cls, text: str | None) -> Self:
        lines, _, run = (text or "").partition("\t")
        inputs = lines.split("\n") if lines else []
        rules, digest, notes = json.loads(run) if run else (None, None, ())
        # Another release may mask more, so it must see the declaration.
        return cls(inputs, digest, notes) if run and rules == rules_version() else cls(inputs)


def repeat(
    connection: Connection, declarer: Declarer, digest: str, inputs: Sequence[str]
) -> tuple[WriteResult, Sequence[str]] | None:
    """If the last run had this digest, write what it stated again, and return the result with that run's notes."""
    lock(connection, Level.DECLARER, [declarer.key])
    last = RunRecord.parse(input_hashes(connection, [declarer.key]).get(declarer.key))
    if last.digest != digest:
        return None
    (result,) = replace_declarations(connection, [Write(declarer, None)])
    if not result.input_hash:  # Its statements were edited since.
        return None
    run = {"input_hash": last._replace(inputs=inputs).text(), "confirmed_at": datetime.now(UTC)}
    connection.execute(update(declarers).where(declarers.c.key == declarer.key).values(run))
    return result, last.notes
