"""What the operator can see of the cluster, and whether its watches still match that."""

import logging
from http import HTTPStatus

from headwater.controller.context import Context
from headwater.controller.objects import resource_of
from headwater.controller.settings import Scope
from headwater.kube import Kube, KubeError
from headwater.model.errors import HeadwaterError
from headwater.resources.kinds import KINDS, WORKSPACE

log = logging.getLogger(__name__)


async def watchable_places(kube: Kube, scope: Scope) -> tuple[str | None, ...]:
    """A namespace takes its Role with it when it is deleted, and that must not stop the work in the others."""
    places = tuple([place for place in scope.places if await _can_list(kube, scope, place)])
    if not places:
        raise KubeError("The operator may not list its kinds anywhere. `headwater doctor` says what to fix.")
    return places


async def check_watches(context: Context) -> None:
    """Raises an error that ends the process if only new watches will do."""
    if await watchable_places(context.kube, context.settings.scope) != context.places:
        raise HeadwaterError("The namespaces that may be watched have changed, so the watches must start afresh.")
    # After etcd is lost or restored, a watch waits in silence for a version that it has already seen.
    seen = context.cache.newest_version
    if await context.kube.current_version(resource_of(WORKSPACE.name), context.places[0]) < seen:
        raise HeadwaterError("The cluster's storage went back to an earlier state, so the watches must start afresh.")


async def _can_list(kube: Kube, scope: Scope, place: str | None) -> bool:
    """A missing kind is an error: kopf would pass over it in silence, and never look for it again."""
    for kind in KINDS:
        try:
            await kube.current_version(resource_of(kind), place, labels=scope.selector)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise KubeError(f"Cannot list the kind {kind}: {error}. `headwater doctor` says what to fix.") from None
            log.warning("Not watching %s: %s", place or "the cluster", error)
            return False
    return True
