"""The options that say which objects an operator looks after. `doctor` takes the same ones."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.controller.settings import Scope


def _label(text: str) -> str:
    from headwater.resources.fields import DNS_LABEL

    if len(text) > 63 or not re.fullmatch(DNS_LABEL, text):
        raise UsageError(f"{text!r} is not a valid name; use at most 63 lower-case letters, digits and '-'.")
    return text


def _cluster_name(text: str) -> str:
    from headwater.model.declarer import LOCAL_CLUSTER

    if text == LOCAL_CLUSTER:
        raise UsageError(f"The cluster name {LOCAL_CLUSTER} is reserved for `headwater apply`; choose another.")
    return _label(text)


Cluster = Annotated[
    str | None,
    typer.Option(
        envvar="HEADWATER_CLUSTER", metavar="NAME", parser=_cluster_name, help="This cluster's name in the catalog."
    ),
]
Namespaces = Annotated[
    list[str] | None,
    typer.Option("--namespace", envvar="HEADWATER_NAMESPACES", metavar="NAME", help="Watch only this one. Repeatable."),
]
Selector = Annotated[str, typer.Option(envvar="HEADWATER_SELECTOR", help="Watch only objects with these labels.")]
Shard = Annotated[
    str | None,
    typer.Option(envvar="HEADWATER_SHARD", metavar="NAME", parser=_label, help="Names the Lease and the epoch."),
]
LeaseNamespace = Annotated[
    str | None,
    typer.Option(
        envvar="HEADWATER_LEASE_NAMESPACE", metavar="NAME", parser=_label, help="Elect a leader on a Lease here."
    ),
]


def scope_of(cluster: str | None, namespaces: list[str] | None, selector: str, shard: str | None) -> "Scope":
    from headwater.controller.settings import Scope

    return Scope(cluster or "default", tuple(sorted(set(map(_label, namespaces or ())))), selector, shard)
