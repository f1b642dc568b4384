"""Follows docs/tutorial.md as a reader would: in one shell, with the page's own files and commands."""

import itertools
import os
import re
import shlex
import subprocess
import sysconfig

import pytest
from markdown_it import MarkdownIt

from dev import ROOT


def read_steps(page):
    """The numbered sections, as [shell commands, the output that the page shows].

    An `sh` block is run, and a `text` block is the output of the one before it. Any other block is a file, whose path
    ends the paragraph above it.
    """
    steps, heading, paragraph = [], "", ""
    tokens = MarkdownIt().parse(page)
    for before, token in itertools.pairwise(tokens):
        if before.type == "heading_open":
            heading = token.content
        elif before.type == "paragraph_open":
            paragraph = token.content
        elif token.type == "fence" and heading[0].isdigit():
            if token.info == "sh":
                steps.append([token.content, ""])
            elif token.info == "text":
                steps[-1][1] = token.content
            else:
                path = re.search(r"`([^`]+)`:$", paragraph)[1]
                steps.append([f"printf %s {shlex.quote(token.content)} > {path}\n", ""])
    return steps


@pytest.mark.usefixtures("psql_on_path")
def test_the_tutorial_prints_what_it_shows(postgres, tmp_path, monkeypatch):
    # In place of "Before you start", which installs Headwater and starts PostgreSQL in Docker.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    server = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "postgres"}
    steps = read_steps((ROOT / "docs/tutorial.md").read_text())

    shell = subprocess.run(
        ["bash", "-c", "".join(f"{commands}printf '\\0'\n" for commands, _ in steps)],
        cwd=tmp_path,
        env=os.environ | server,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )

    *outputs, _ = shell.stdout.split("\0")
    for (commands, shown), printed in zip(steps, outputs, strict=True):
        assert printed == shown, commands
    assert "hits   metabase://bi.acme.io/revenue: revenue (Dashboard)  finance@acme.io" in shell.stdout
