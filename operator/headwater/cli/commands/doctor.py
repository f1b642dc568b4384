"""`headwater doctor`: checks an installation. controller/doctor.py has the checks of the cluster."""

from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.commands import operator
from headwater.cli.options import CatalogOption, ExitCode, OutputOption
from headwater.config import catalog_url
from headwater.model.errors import CatalogUnavailableError

if TYPE_CHECKING:
    from headwater.controller.doctor import Finding

app = typer.Typer()

_COLOURS = {"ok": "green", "failed": "red", "skipped": "dim"}


@app.command()
def doctor(
    *,
    cluster: operator.Cluster = None,
    namespaces: operator.Namespaces = None,
    selector: operator.Selector = "",
    shard: operator.Shard = None,
    lease_namespace: operator.LeaseNamespace = None,
    job_network_policy: operator.JobNetworkPolicy = True,
    user: Annotated[str | None, typer.Option("--as", help="Check this user's rights, not your own.")] = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Check the CRDs, RBAC, the catalog and the leader, and say what to fix. It changes nothing."""
    import asyncio

    from headwater.cli.output.terminal import print_json, print_lines
    from headwater.controller.doctor import check_cluster

    scope = operator.parse_scope(cluster, namespaces, selector, shard)
    findings = [
        *asyncio.run(check_cluster(scope, lease_namespace, user, with_policies=job_network_policy)),
        _check_catalog(catalog_url(catalog)),
    ]
    if output == "json":
        print_json(findings)
    else:
        for finding in findings:
            print_lines([[(f"{finding.result:<9}", _COLOURS[finding.result]), f"{finding.check}: {finding.detail}"]])
            if finding.fix:
                print_lines([f"{'':<9}{finding.fix}"])
    if any(finding.result == "failed" for finding in findings):
        raise typer.Exit(ExitCode.FINDING)


def _check_catalog(url: str) -> "Finding":
    from headwater.catalog.db import migrations
    from headwater.catalog.db.engine import Database
    from headwater.client import ApiClient
    from headwater.controller.doctor import Finding

    try:
        if url.startswith(("http://", "https://")):
            with ApiClient(url) as client:
                client.check_ready()
            return Finding(check="Catalog", result="ok", detail="the server answers, and so does its database")
        with Database(url).reading() as connection:
            if migrations.is_current(connection):
                return Finding(check="Catalog", result="ok", detail="the database answers, and its tables are current")
    except CatalogUnavailableError as error:
        fix = "Check --catalog or the chart's database.existingSecret, and that the database is up."
        return Finding(check="Catalog", result="failed", detail=str(error), fix=fix)
    fix = "Check that --catalog names the operator's. If so, start the operator: it migrates them."
    return Finding(check="Catalog", result="failed", detail="its tables are missing or out of date", fix=fix)
