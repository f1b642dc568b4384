"""The annotations that Headwater reads. It writes none."""

import re
from collections.abc import Mapping

from headwater.model.credentials import redact
from headwater.model.declarer import GitPlace

GIT_FILE = "headwater.dev/git-file"
GIT_REVISION = "headwater.dev/git-revision"
REQUESTED_AT = "reconcile.headwater.dev/requestedAt"

_FLUX_REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"
_KUSTOMIZE_ORIGIN = "config.kubernetes.io/origin"
_ORIGIN_PATH = re.compile(r"^path: *(.+)$", re.MULTILINE)
_MAX_LENGTH = 1024


def git_place(annotations: Mapping[str, str]) -> GitPlace:
    origin = _ORIGIN_PATH.search(annotations.get(_KUSTOMIZE_ORIGIN, ""))
    file = annotations.get(GIT_FILE) or (origin[1] if origin else "")
    return GitPlace(_storable(file), _storable(annotations.get(GIT_REVISION, "")))


def git_annotations(place: GitPlace) -> dict[str, str]:
    return {name: value for name, value in {GIT_FILE: place.file, GIT_REVISION: place.revision}.items() if value}


def reconcile_request(annotations: Mapping[str, str]) -> str | None:
    """A token that changes whenever either annotation does."""
    return _storable(",".join(filter(None, map(annotations.get, (REQUESTED_AT, _FLUX_REQUESTED_AT)))))


def _storable(text: str) -> str | None:
    return "".join(filter(str.isprintable, redact(text[:_MAX_LENGTH]))).strip() or None
