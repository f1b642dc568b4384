"""Writes the files that are generated from the models. A test fails when they are stale."""

from pathlib import Path

from dev import ROOT
from headwater.resources import GROUP
from headwater.resources.crds import crd
from headwater.resources.documents import write_documents
from headwater.resources.kinds import KINDS

_NOTICE = "# Generated from operator/headwater/resources by `make generate`. Do not edit.\n"


def generated_files() -> dict[Path, str]:
    return {
        ROOT / f"crds/{kind.plural}.{GROUP}.yaml": _NOTICE + write_documents([crd(kind)]) for kind in KINDS.values()
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
