"""show, history, lineage.

list and search.

access: who can read or change an asset.

export.
"""

import itertools
import json
import sys
from typing import Annotated, Literal

import typer

from headwater.cli.options import CatalogOption, OutputOption, checked_uri, connect
from headwater.model.errors import InvalidInputError, UsageError

app = typer.Typer()

_DepthOption = Annotated[int | None, typer.Option(min=1, help="How many edges to follow. By default all.")]
UriArgument = Annotated[str, typer.Argument(metavar="URI", parser=checked_uri, help="In any spelling.")]

_AssetType = Literal["Dataset", "Dashboard", "Pipeline", "MlModel", "Generic"]
_SearchType = Literal["Dataset", "Dashboard", "Pipeline", "MlModel", "Generic", "Placeholder"]
_Workspace = Annotated[str | None, typer.Option(help="Only assets whose home this is.")]
_Under = Annotated[str | None, typer.Option(metavar="URI", parser=checked_uri, help="Only under this prefix.")]

_Output = Annotated[
    Literal["text", "json", "csv"],
    typer.Option("--output", "-o", help="Text for people, JSON for programs, CSV for spreadsheets."),
]


def column_name(written: str) -> str:
    if not written or not written.isprintable():
        raise UsageError("--column needs the name of a column.")
    return written


_ColumnOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", parser=column_name, help="Follow only this column, or a field such as address.city."),
]


@app.command()
def show(uri: UriArgument, catalog: CatalogOption = None, output: OutputOption = "text") -> None:
    """Show an asset: what it is, its schema and tags, its neighbours and who stated each fact."""
    from headwater.cli.output import terminal
    from headwater.cli.output.assets import print_asset

    with connect(catalog) as client:
        asset = client.show(uri)
    (terminal.print_json if output == "json" else print_asset)(asset)


@app.command()
def history(
    uri: UriArgument,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many of the newest changes.")] = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show what changed about an asset or source, when, and by which declarer. Newest first."""
    from headwater.cli.output import changes, terminal

    with connect(catalog) as client:
        entries = list(itertools.islice(client.history(uri), limit))
    (terminal.print_json if output == "json" else changes.print_history)(entries)


@app.command()
def impact(
    uri: UriArgument,
    column: _ColumnOption = None,
    depth: _DepthOption = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show what depends on an asset or a column, and whom to tell before changing it."""
    from headwater.cli.output import terminal
    from headwater.cli.output.lineage import print_impact

    with connect(catalog) as client:
        report = client.impact(uri, column, depth=depth)
    if output == "json":
        terminal.print_json(report)
    else:
        print_impact(report, depth=depth)


@app.command()
def lineage(
    uri: UriArgument,
    column: _ColumnOption = None,
    upstream: Annotated[bool, typer.Option("--upstream", help="Where it comes from.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Where it goes. With neither flag, both.")] = False,
    depth: _DepthOption = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show where an asset or a column comes from and where it goes."""
    from headwater.cli.output import lineage as tree
    from headwater.cli.output import terminal

    upstream, downstream = upstream or not downstream, downstream or not upstream
    with connect(catalog) as client:
        graph = (
            client.column_lineage(uri, column, upstream=upstream, downstream=downstream, depth=depth)
            if column
            else client.lineage(uri, upstream=upstream, downstream=downstream, depth=depth)
        )
        if output == "json":
            terminal.print_json(graph)
            return
        # An alias or a previous URI is answered under the asset's current name.
        start = uri if any(asset.uri == uri for asset in graph.assets) else client.show(uri).uri
    tree.print_lineage(graph, start, upstream=upstream, downstream=downstream, depth=depth)


@app.command("list")
def list_assets(
    workspace: _Workspace = None,
    asset_type: Annotated[_AssetType | None, typer.Option("--type", help="Only assets of this type.")] = None,
    under: _Under = None,
    placeholders: Annotated[
        bool, typer.Option("--placeholders", help="Only those that nobody has declared, with what may have been meant.")
    ] = False,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """List assets."""
    from headwater.cli.output import assets, terminal
    from headwater.cli.output import assets as search

    if placeholders and asset_type:
        raise UsageError("A placeholder has no type; give --placeholders or --type.")
    with connect(catalog) as client:
        if placeholders:
            undeclared = list(client.placeholders(workspace=workspace, under=under))
            (terminal.print_json if output == "json" else search.print_placeholders)(undeclared)
        else:
            found = list(client.assets(workspace=workspace, type=asset_type, under=under))
            (terminal.print_json if output == "json" else assets.print_assets)(found)
            if workspace and not found and output == "text":
                terminal.print_lines(
                    [("Assets that a workspace only observes or annotates have no home in it.", "dim")]
                )


@app.command("search")
def search_assets(
    text: Annotated[list[str] | None, typer.Argument(help="Words, a URI, schema.table or table.column.")] = None,
    asset_type: Annotated[_SearchType | None, typer.Option("--type", help="Only assets of this type.")] = None,
    workspace: _Workspace = None,
    tag: Annotated[str | None, typer.Option(help="Only with this tag, on the asset or on a column.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only with this owner.")] = None,
    under: _Under = None,
    technology: Annotated[str | None, typer.Option(help="Only with this URI scheme, such as kafka.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")] = 20,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Find assets by name, column, description, tag, term or owner. The best come first."""
    from headwater.cli.output import assets as search
    from headwater.cli.output import terminal
    from headwater.model.responses.search import Filters

    filters = Filters(type=asset_type, workspace=workspace, tag=tag, owner=owner, under=under, technology=technology)
    with connect(catalog) as client:
        try:
            page = client.search(" ".join(text or ()), filters, limit=limit)
        except (InvalidInputError, UnicodeError) as error:
            raise UsageError(str(error)) from None
    (terminal.print_json if output == "json" else search.print_hits)(page)


@app.command()
def access(
    uri: UriArgument,
    column: Annotated[str | None, typer.Option(metavar="NAME", parser=column_name, help="Only this column.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Who can change it, and not who can read it.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also everything derived from it.")] = False,
    catalog: CatalogOption = None,
    output: _Output = "text",
) -> None:
    """Show who can read or change an asset, and by which path."""
    from headwater.cli.output import terminal
    from headwater.cli.output.lineage import print_access, print_access_csv

    with connect(catalog) as client:
        report = client.access(uri, column=column, write=write, downstream=downstream)
    if output == "json":
        terminal.print_json(report)
    else:
        (print_access_csv if output == "csv" else print_access)(report)


@app.command()
def export(
    uri: Annotated[
        str | None, typer.Argument(metavar="[URI]", parser=checked_uri, help="Only this asset's lineage.")
    ] = None,
    upstream: Annotated[bool, typer.Option("--upstream", help="Where it comes from.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Where it goes. With neither flag, both.")] = False,
    depth: Annotated[int | None, typer.Option(min=1, help="How many edges to follow. By default all.")] = None,
    file_format: Annotated[
        Literal["json", "dot", "gml", "svg", "html"], typer.Option("--format", help="The format to write.")
    ] = "json",
    detail: Annotated[
        Literal["assets", "full"], typer.Option(help="With full, sources, schemas, columns and principals too.")
    ] = "assets",
    catalog: CatalogOption = None,
) -> None:
    """Write the graph, or the part around an asset, to standard output, in a stable order."""
    if uri is None and (upstream or downstream or depth):
        raise UsageError("--upstream, --downstream and --depth count from an asset; give its URI.")
    with connect(catalog) as client:
        content = client.export_as(
            file_format, uri, upstream=upstream, downstream=downstream, depth=depth, detail=detail
        )
    if file_format == "json":
        print(json.dumps(json.loads(content), indent=2))
    elif sys.stdout.isatty():
        from headwater.cli.output import terminal

        terminal.print_lines(content.decode().removesuffix("\n").split("\n"))  # DOT keeps control characters.
    else:
        sys.stdout.buffer.write(content)
