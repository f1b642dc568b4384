"""The rules of the tree that import-linter cannot hold."""

import re
from collections import Counter

from dev import ROOT

MAX_MODULES = 20
PUBLIC = {"headwater", "headwater.extract", "headwater.sdk", "headwater.cli.main"}


def modules_in(*folders):
    found = [file for folder in folders for file in (ROOT / folder).rglob("*.py") if file.name != "__init__.py"]
    assert found
    return found


def test_no_folder_has_more_than_twenty_modules():
    sizes = Counter(file.parent for file in modules_in("operator", "dev", "tests"))
    assert [str(folder.relative_to(ROOT)) for folder, size in sizes.items() if size > MAX_MODULES] == []


def test_integration_and_end_to_end_tests_reach_internals_only_through_support():
    imports = [
        (str(file.relative_to(ROOT)), module)
        for file in modules_in("tests/integration", "tests/e2e")
        for module in re.findall(r"^\s*(?:from|import) (headwater[\w.]*)", file.read_text(), re.MULTILINE)
    ]
    assert imports
    assert [(file, module) for file, module in imports if module not in PUBLIC] == []
