"""Runs the command line in the test's own process."""

import io
import json
from dataclasses import dataclass

import pytest

from headwater.cli.main import main


@dataclass
class Result:
    code: int
    out: str
    err: str


class Cli:
    def __init__(self, capsys, monkeypatch):
        self._capsys = capsys
        self._monkeypatch = monkeypatch

    def __call__(self, *arguments, stdin=b""):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        self._monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Result(ended.value.code, *self._capsys.readouterr())

    def ok(self, *arguments, stdin=b""):
        result = self(*arguments, stdin=stdin)
        assert result.code == 0, result
        return result.out

    def json(self, *arguments, stdin=b""):
        return json.loads(self.ok(*arguments, "-o", "json", stdin=stdin))

    def export(self):
        return json.loads(self.ok("export", "--format", "json"))

    def uris(self, *options):
        return [asset["uri"] for asset in self.json("list", *options)]
