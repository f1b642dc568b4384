"""`headwater operator` and `headwater serve`, the commands that keep running. They only turn flags into settings."""

import ipaddress
import json
import re
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.cli.options import CatalogOption
from headwater.config import catalog_url
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.cli.daemon import ServerOptions
    from headwater.controller.settings import NetworkPolicySettings, Scope
    from headwater.resources.pods import PodTemplate

app = typer.Typer()

DATABASE_IMAGES = {
    "postgres": "postgres:17",
    "mysql": "mysql:8.4",
    "mariadb": "mariadb:11.4",
    "mssql": "mcr.microsoft.com/mssql/server:2022-latest",
}
"""For a DatabaseProxy that names no image."""


def _dns_label(text: str) -> str:
    from headwater.resources.fields import DNS_LABEL

    if len(text) > 63 or not re.fullmatch(DNS_LABEL, text):
        raise UsageError(f"{text!r} is not a valid name; use at most 63 lower-case letters, digits and '-'.")
    return text


def _cluster_name(text: str) -> str:
    from headwater.model.declarer import LOCAL_CLUSTER

    if text == LOCAL_CLUSTER:
        raise UsageError(f"The cluster name {LOCAL_CLUSTER} is reserved for `headwater apply`; choose another.")
    return _dns_label(text)


def _retention(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,4})([dh])", text.strip())):
        raise UsageError(
            "Give --history-retention in days or hours, such as 90d or 12h. Leave it out to keep everything."
        )
    return timedelta(days=int(found[1])) if found[2] == "d" else timedelta(hours=int(found[1]))


# Which objects the operator reconciles. `doctor` takes these too.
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
    typer.Option(envvar="HEADWATER_SHARD", metavar="NAME", parser=_dns_label, help="Names the Lease and the epoch."),
]
LeaseNamespace = Annotated[
    str | None,
    typer.Option(
        envvar="HEADWATER_LEASE_NAMESPACE", metavar="NAME", parser=_dns_label, help="Elect a leader on a Lease here."
    ),
]

ClusterPriority = Annotated[
    int, typer.Option(metavar="N", help="Where clusters have the same object and differ, the highest wins.")
]

# Its Jobs.
DatabaseImage = Annotated[str, typer.Option(help="For a DatabaseProxy that names no image.")]
PullSecrets = Annotated[list[str] | None, typer.Option(help="In each Job's own namespace. Repeatable.")]
JobPodTemplate = Annotated[str, typer.Option(metavar="JSON", help="A podTemplate that each object's own is laid over.")]
UserIds = Annotated[bool, typer.Option(help="Turn it off where the platform assigns user ids, as OpenShift does.")]
JobTimeout = Annotated[int, typer.Option(min=1, metavar="SECONDS", help="For an object that names no timeout.")]
MaxJobs = Annotated[int, typer.Option(min=1, help="How many Jobs may run at once. Namespaces take turns.")]
JobNetworkPolicy = Annotated[
    bool, typer.Option(envvar="HEADWATER_JOB_NETWORK_POLICY", help="Let a Job reach only DNS, the server and Git.")
]
RequireEnforcement = Annotated[
    bool, typer.Option(help="Give a Secret to a user's container only once its pod has found its policy enforced.")
]
ProbePort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="A --job-listen port on --result-url's host, for that test.")
]
GitPoll = Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How often to ask whether a branch has moved.")]
GitCidrs = Annotated[list[str] | None, typer.Option(metavar="CIDR", help="Where Git servers are. Repeatable.")]
DnsPorts = Annotated[list[int] | None, typer.Option(min=1, max=65535, help="By default 53. Repeatable.")]
ServerLabels = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Marks the server's pods in its namespace. Repeatable.")
]

# For both commands.
HistoryRetention = Annotated[
    timedelta | None,
    typer.Option(
        envvar="HEADWATER_HISTORY_RETENTION",
        metavar="AGE",
        parser=_retention,
        help="Remove older changes from the catalog's history, such as 90d. By default, all are kept.",
    ),
]
Listen = typer.Option(metavar="HOST:PORT", help="Serve the API and the pages here.")
JobListen = Annotated[
    list[str] | None, typer.Option(metavar="HOST:PORT", help="Serve only the routes for Jobs here. Repeatable.")
]
AnonymousRead = Annotated[bool, typer.Option("--anonymous-read", help="Let callers without a token read.")]
TrustedUserHeader = Annotated[
    str | None, typer.Option(metavar="NAME", help="Let callers read whom a proxy in front names in this header.")
]
TokensFile = Annotated[Path | None, typer.Option(help="More tokens, as a YAML list of name, token and write.")]
Memory = Annotated[
    int, typer.Option(min=1, metavar="MIB", envvar="HEADWATER_MEMORY", help="The memory that requests must fit in.")
]
LogLevel = Annotated[Literal["debug", "info", "warning"], typer.Option(help="The least severe messages to log.")]
LogFormat = Annotated[Literal["text", "json"], typer.Option(help="json is one object to a line.")]


@app.command()
def operator(
    *,
    cluster: Cluster = None,
    cluster_priority: ClusterPriority = 0,
    namespaces: Namespaces = None,
    selector: Selector = "",
    shard: Shard = None,
    lease_namespace: LeaseNamespace = None,
    lease_seconds: Annotated[int, typer.Option(min=3, help="How long a silent leader keeps its Lease.")] = 30,
    listen: Annotated[str | None, Listen] = None,
    job_listen: JobListen = None,
    anonymous_read: AnonymousRead = False,
    trusted_user_header: TrustedUserHeader = None,
    tokens_file: TokensFile = None,
    memory: Memory = 1024,
    metrics_listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics here.")] = None,
    job_image: Annotated[str | None, typer.Option(help="Headwater's own image, for Jobs.")] = None,
    result_url: Annotated[str | None, typer.Option(help="The server's address as a Job's pod sees it.")] = None,
    postgres_image: DatabaseImage = DATABASE_IMAGES["postgres"],
    mysql_image: DatabaseImage = DATABASE_IMAGES["mysql"],
    mariadb_image: DatabaseImage = DATABASE_IMAGES["mariadb"],
    mssql_image: DatabaseImage = DATABASE_IMAGES["mssql"],
    job_pull_secret: PullSecrets = None,
    job_pod_template: JobPodTemplate = "{}",
    job_user_ids: UserIds = True,
    job_timeout: JobTimeout = 900,
    max_jobs: MaxJobs = 4,
    git_poll: GitPoll = 300,
    job_network_policy: JobNetworkPolicy = True,
    job_require_enforcement: RequireEnforcement = True,
    job_probe_port: ProbePort = None,
    job_git_cidr: GitCidrs = None,
    job_dns_port: DnsPorts = None,
    discovery: Annotated[bool, typer.Option(help="Run the Jobs of Sources' discovery.")] = True,
    server_label: ServerLabels = None,
    resync: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="How often to sweep and repair.")] = 600,
    sweep_hold: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long a sweep waits before it retracts most objects.")
    ] = 3600,
    history_retention: HistoryRetention = None,
    log_level: LogLevel = "info",
    log_format: LogFormat = "text",
    catalog: CatalogOption = None,
) -> None:
    """Run the controller, on the current kubeconfig or in a pod. With --listen, the server too."""
    from headwater.catalog.db.engine import Database
    from headwater.cli import daemon
    from headwater.controller.settings import JobSettings, LeaseSettings, OperatorSettings

    database = Database(catalog_url(catalog))
    if cluster is None and not database.is_sqlite:
        raise UsageError("Give --cluster: several clusters can share this catalog, and each needs a name of its own.")
    if bool(job_image) != bool(result_url):
        raise UsageError("Jobs need both --job-image and --result-url.")
    job_settings = None
    if job_image and result_url:
        job_settings = JobSettings(
            image=job_image,
            result_url=result_url,
            database_images={
                "postgres": postgres_image,
                "mysql": mysql_image,
                "mariadb": mariadb_image,
                "mssql": mssql_image,
            },
            pull_secrets=tuple(job_pull_secret or ()),
            pod_template=_pod_template(job_pod_template),
            sets_user_ids=job_user_ids,
            timeout_seconds=job_timeout,
            max_concurrent=max_jobs,
            network_policy=_network_policy(server_label, job_git_cidr, job_dns_port) if job_network_policy else None,
            requires_enforcement=job_require_enforcement,
            probe_port=_probe_port(job_probe_port, result_url),
            git_poll_seconds=git_poll,
            discovery_enabled=discovery,
        )
    settings = OperatorSettings(
        scope=parse_scope(cluster, namespaces, selector, shard),
        resync_seconds=resync,
        sweep_hold_seconds=sweep_hold,
        jobs=job_settings,
        lease=LeaseSettings(lease_namespace, lease_seconds) if lease_namespace else None,
        cluster_priority=cluster_priority,
    )
    if job_listen and not listen:
        raise UsageError("--job-listen is part of the server; give --listen too, or give it to `headwater serve`.")
    server = (
        _server_options(listen, job_listen, anonymous_read, tokens_file, trusted_user_header, memory)
        if listen
        else None
    )
    monitoring = _address(metrics_listen) if metrics_listen else None
    daemon.run(
        daemon.operator_process(database, settings, server, monitoring, history_retention), log_level, log_format
    )


@app.command()
def serve(
    *,
    listen: Annotated[str, Listen],
    job_listen: JobListen = None,
    anonymous_read: AnonymousRead = False,
    trusted_user_header: TrustedUserHeader = None,
    tokens_file: TokensFile = None,
    memory: Memory = 1024,
    cluster: Cluster = None,
    history_retention: HistoryRetention = None,
    log_level: LogLevel = "info",
    log_format: LogFormat = "text",
    catalog: CatalogOption = None,
) -> None:
    """Run the server alone. With --cluster it also takes the results of that cluster's Jobs."""
    from headwater.catalog.db.engine import Database
    from headwater.cli import daemon

    server = _server_options(listen, job_listen, anonymous_read, tokens_file, trusted_user_header, memory)
    database = Database(catalog_url(catalog))
    daemon.run(daemon.server_process(database, cluster, server, history_retention), log_level, log_format)


def parse_scope(cluster: str | None, namespaces: list[str] | None, selector: str, shard: str | None) -> "Scope":
    from headwater.controller.settings import Scope

    return Scope(cluster or "default", tuple(sorted(set(map(_dns_label, namespaces or ())))), selector, shard)


def _pod_template(text: str) -> "PodTemplate":
    from pydantic import ValidationError

    from headwater.resources.pods import PodTemplate
    from headwater.resources.problems import field_problems

    try:
        return PodTemplate.model_validate(json.loads(text))
    except ValidationError as error:
        raise UsageError("; ".join(map(str, field_problems(error, PodTemplate, "--job-pod-template")))) from None
    except ValueError as error:
        raise UsageError(f"--job-pod-template is not JSON: {error}") from None


def _network_policy(
    server_labels: list[str] | None, cidrs: list[str] | None, dns_ports: list[int] | None
) -> "NetworkPolicySettings":
    from headwater.controller.settings import NetworkPolicySettings

    try:
        networks = tuple(str(ipaddress.ip_network(cidr)) for cidr in cidrs or ())
    except ValueError as error:
        raise UsageError(f"--job-git-cidr: {error}.") from None
    labels = {key: value for key, _, value in (label.partition("=") for label in server_labels or ())}
    return NetworkPolicySettings(labels, networks, tuple(dns_ports or [53]))


def _probe_port(port: int | None, result_url: str) -> int | None:
    from headwater.job.contract import port_of

    try:
        result_port = port_of(result_url)
    except ValueError as error:
        raise UsageError(f"--result-url: {error}.") from None
    if port == result_port:
        raise UsageError("--job-probe-port must differ from the port of --result-url.")
    return port


def _server_options(
    listen: str,
    job_listen: list[str] | None,
    anonymous_read: bool,
    tokens_file: Path | None,
    header: str | None,
    memory: int,
) -> "ServerOptions":
    from headwater.cli.daemon import ServerOptions

    if header is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", header):
        raise UsageError("Give --trusted-user-header the name of a header alone, such as X-Forwarded-User.")
    return ServerOptions(
        _address(listen), tuple(map(_address, job_listen or ())), anonymous_read, tokens_file, header, memory
    )


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise UsageError("Give an address as HOST:PORT, such as 127.0.0.1:8080.")
    return host.strip("[]"), int(port)
