"""A project of source code, for the extractors that analyse one."""

import textwrap

import pytest

from tests.support.extractors.checkouts import new_checkout, write
from tests.support.extractors.scans import assets


class Project:
    """A checkout to write files into, and to run one extractor on."""

    def __init__(self, cli, root):
        self.cli, self.root, self.flags = cli, new_checkout(root), ()

    def write(self, files):
        for name, text in files.items():
            write(self.root / name, textwrap.dedent(text).lstrip("\n"))

    def run(self, verb, *flags):
        return self.cli(verb, *self.flags, "--project-root", self.root, *flags)

    def events(self, files, *flags):
        """Each event's fields: a ? after a name says optional, and one after a type nullable."""
        self.write(files)
        result = self.run("register", *flags)
        assert result.code == 0, result
        self.notes = result.err
        self.assets = {asset["displayName"]: asset for asset in assets(self.cli).values()}
        return {
            name: {
                column["name"] + "?" * (column["required"] is False): column["type"] + "?" * bool(column["nullable"])
                for column in asset["schema"]["columns"]
            }
            for name, asset in self.assets.items()
        }

    def sites(self, event):
        return [link["name"] for link in self.assets[event]["links"]]


def typescript_script():
    """The folder of the script that asks the TypeScript compiler."""
    from headwater.extractors.code.typescript.extract import SCRIPT

    return SCRIPT.parent


@pytest.fixture
def project(cli, tmp_path):
    return Project(cli, tmp_path / "shop")
