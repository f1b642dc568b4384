"""The extractor that docs/extractors/writing.md builds, as a package on disk."""

import re

from dev import ROOT

PAGE = (ROOT / "docs/extractors/writing.md").read_text()


def write_package(folder):
    files = re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', PAGE, re.DOTALL | re.MULTILINE)
    for name, text in [*files, ("csv_headers/__init__.py", "")]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
