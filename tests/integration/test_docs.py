"""The output that the pages show for the example company is what the commands print."""

import re
import shlex

import pytest

from dev import ROOT


@pytest.mark.parametrize("page", ["access.md", "lineage.md", "search.md"])
def test_a_page_shows_the_real_output(cli, page):
    examples = re.findall(r"```console\n\$ headwater (.*?)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    cli.ok("apply", "-f", ROOT / "manifests")

    assert examples
    for command, shown in examples:
        assert cli.ok(*shlex.split(command)) == shown
