from types import SimpleNamespace

import pytest

from headwater.extractors.sdk import progress


@pytest.fixture(autouse=True)
def _no_progress_lines():
    """Replaces the fixture that silences them in every other test."""


@pytest.mark.parametrize(
    ("report", "seconds_each", "lines"),
    [
        (progress.with_progress, 0.5, []),
        (progress.with_progress, 2, ["Reading: 2 of 5", "Reading: 4 of 5"]),
        (progress.with_count, 2, ["Reading: 2", "Reading: 4"]),
    ],
)
def test_only_long_work_prints_its_progress(report, seconds_each, lines, monkeypatch, capsys):
    done = []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: len(done) * seconds_each))
    for item in report("abcde", "Reading"):
        done.append(item)
    assert done == list("abcde")
    printed = capsys.readouterr()
    assert (printed.out, printed.err.splitlines()) == ("", lines)
