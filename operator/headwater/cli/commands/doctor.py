from typing import Annotated

import typer

from headwater.cli.commands.operator import Cluster, LeaseNamespace, Namespaces, Selector, Shard, WithPolicy, scope_of
from headwater.cli.options import CatalogOption, ExitCode, OutputOption, catalog_url

app = typer.Typer()


@app.command()
def doctor(
    *,
    cluster: Cluster = None,
    namespaces: Namespaces = None,
    selector: Selector = "",
    shard: Shard = None,
    lease_namespace: LeaseNamespace = None,
    job_network_policy: WithPolicy = True,
    user: Annotated[str | None, typer.Option("--as", help="Check this user's rights, not your own.")] = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Check the CRDs, RBAC, the catalog and the leader, and say what to fix. It changes nothing."""
    import asyncio

    from headwater.cli.diagnostics import check_catalog, check_cluster
    from headwater.cli.output.terminal import print_json, print_lines

    scope = scope_of(cluster, namespaces, selector, shard)
    findings = [
        *asyncio.run(check_cluster(scope, lease_namespace, user, with_policies=job_network_policy)),
        check_catalog(catalog_url(catalog)),
    ]
    if output == "json":
        print_json(findings)
    for finding in findings if output == "text" else ():
        colour = {"ok": "green", "failed": "red", "skipped": "dim"}[finding.result]
        print_lines([[(f"{finding.result:<9}", colour), f"{finding.check}: {finding.detail}"]])
        print_lines([f"{'':<9}{finding.fix}"] if finding.fix else [])
    if any(finding.result == "failed" for finding in findings):
        raise typer.Exit(ExitCode.FINDING)
