"""Ends a run early if the catalog has the result of one that read the very same, with the very same code."""

import hashlib
import itertools
from importlib.metadata import version

import msgspec

from headwater import api
from headwater.catalog.write.seals import code_version
from headwater.client import ApiClient
from headwater.extractors.sdk.plan import Extraction
from headwater.ingest.replacing import Replacing
from headwater.model.redaction.settings import MASK

_CODE = ("extractors", "model")
"""What turns that which was read into a declaration, with sqlglot."""


class AlreadyStored(Exception):
    def __init__(self, report: api.Report, notes: list[str]) -> None:
        self.report, self.notes = report, notes


class Repeats:
    def __init__(self, client: ApiClient, run: Replacing, *, dry_run: bool, force: bool) -> None:
        self._client, self._run, self._dry_run, self._force = client, run, dry_run, force
        self._digest: str | None = None

    def stop_if_repeat(self, *read: object) -> None:
        code = code_version(*_CODE), version("sqlglot")
        try:
            self._digest = hashlib.sha256(msgspec.msgpack.encode((code, read), enc_hook=vars)).hexdigest()
        except UnicodeEncodeError:  # A note names a file whose name is not UTF-8, and could not be stored either.
            return
        if not self._force and (same := self._run.same_as_before()):
            request = same.model_copy(update={"run": api.Run(digest=self._digest)})
            if (answer := self._client.repeat_registration(request, dry_run=self._dry_run)).report:
                raise AlreadyStored(answer.report, answer.notes)

    def run_of(self, found: Extraction, parts: list[api.Registration]) -> api.Run | None:
        """What the catalog needs to know a repeat, if the first of the parts is all that was found."""
        is_whole = parts and parts[0].declaration is found.declaration and parts[0].only is None
        if self._digest and is_whole and sum(map(len, found.notes)) <= api.MAX_NOTES_LENGTH and not _has_mask(found):
            return api.Run(digest=self._digest, notes=found.notes)
        return None


def _has_mask(found: Extraction) -> bool:
    """The digest is of unmasked text. Whoever knows the rest from the catalog could try passwords against it."""
    texts = itertools.chain(found.notes, (asset.compact_json() for asset in found.declaration.assets))
    return any(MASK in text for text in texts)
