from typing import Annotated

import typer

from headwater.cli.options import CatalogOption, DryRunOption, OutputOption, connect, from_options

app = typer.Typer()


@app.command()
def retract(
    declarer: Annotated[str | None, typer.Argument(help="A registration or an orphan, as `show` names it.")] = None,
    workspace: Annotated[str | None, typer.Option(help="All of a workspace that no cluster keeps.")] = None,
    cluster: Annotated[str | None, typer.Option(help="All that a cluster, now gone, declared.")] = None,
    dry_run: DryRunOption = False,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Remove a registration, an orphan, a workspace or a cluster that is gone."""
    from headwater import api
    from headwater.cli.views.report import finish_with_report

    request = from_options(api.Retraction, declarer=declarer, workspace=workspace, cluster=cluster)
    with connect(catalog) as client:
        finish_with_report(client.retract(request, dry_run=dry_run), output)
