"""The socket to the process that started the job: one JSON question, and one answer."""

import json
import os
import socket
import threading
from typing import Any, NoReturn


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._stream = socket.socket(fileno=descriptor).makefile("rw", encoding="utf-8")
        self._turn = threading.Lock()

    def ask(self, kind: str, about: Any) -> Any:
        with self._turn:
            print(json.dumps([kind, about]), file=self._stream, flush=True)
            return json.loads(self._stream.readline())

    def fail(self, message: str) -> NoReturn:
        """Reports the failure and exits. It raises no exception, since a job may catch that and go on."""
        self.ask("failed", message)
        os._exit(1)
