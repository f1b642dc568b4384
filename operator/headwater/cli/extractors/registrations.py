from collections.abc import Iterator

from headwater.api import Registration
from headwater.client import ApiClient
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.plan import Extraction
from headwater.model.base import few
from headwater.model.declaration import Declaration
from headwater.model.responses.check import CheckReport


def registrations(
    client: ApiClient, like: Registration, found: Extraction, repository: Repository | None
) -> list[Registration]:
    """With a repository, one for each file that was read, and an empty one for each that was deleted."""
    if repository is None:
        return [like.model_copy(update={"declaration": found.declaration})]
    gone = repository.gone(_registered_paths(client, like, repository))
    return [
        like.model_copy(update={"name": f"{repository.address}:{path}", "declaration": part})
        for path, part in (dict.fromkeys(gone, Declaration()) | found.files).items()
    ]


def unchecked_files(
    client: ApiClient, like: Registration, found: Extraction, repository: Repository, report: CheckReport
) -> Iterator[str]:
    """Notes on the registered files that a check did not see, so that it does not seem to have found them fine."""
    paths = _registered_paths(client, like, repository)
    if report.baseline and not paths:
        yield (
            f"None of these files is registered in workspace {like.workspace}, so deleted ones were not looked for; "
            "give the --workspace and --name that they were registered with."
        )
    left_out = sorted(set(paths) - found.files.keys() - set(repository.gone(paths)))
    if left_out and any(not change.kind.endswith("-added") or change.breaking for change in report.changes):
        yield f"Not among --files, so not checked, though they may use what changed: {few(left_out)}."


def _registered_paths(client: ApiClient, like: Registration, repository: Repository) -> list[str]:
    prefix = f"{repository.address}:"
    names = client.registration_names(like.workspace, like.type)
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
