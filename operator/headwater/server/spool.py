"""Where a request's body or its answer is kept while it travels or waits: in a temporary file, unless it is small."""

import tempfile
from collections.abc import Iterator

from headwater.model.errors import UnavailableError
from headwater.server.room import Room

IN_MEMORY_BYTES = 256 * 1024


class Spool:
    def __init__(self, disk: Room | None) -> None:
        """Without `disk`, it stays in memory."""
        self.size = self._charged = 0
        self._disk = disk
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES if disk else 0)  # noqa: SIM115

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self._disk and self.size > IN_MEMORY_BYTES:
            more = min(self.size, self._disk.size // 4) - self._charged  # So that one export of any size can be made.
            if not self._disk.try_take(more):
                raise UnavailableError("Too many large requests are under way. Try again.")
            self._charged += more
        try:
            self._file.write(chunk)
        except OSError as error:
            raise UnavailableError(f"The server cannot write a temporary file: {error.strerror}.") from None

    def read(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        while chunk := self._file.read(IN_MEMORY_BYTES):
            yield chunk

    def close(self) -> None:
        if self._disk and self._charged:
            self._disk.give_back(self._charged)
            self._charged = 0
        self._file.close()
