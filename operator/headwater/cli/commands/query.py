"""The commands that read the catalog: list, search, show, history, impact, lineage, access and export."""

import functools
import json
import sys
from typing import Annotated, Literal

import typer

from headwater.cli.options import CatalogOption, OutputOption, connect
from headwater.config import from_options
from headwater.model.errors import InvalidInputError, UsageError

app = typer.Typer()


def _column_name(written: str) -> str:
    if not written or not written.isprintable():
        raise UsageError("--column needs the name of a column.")
    return written


def _parse_uri(written: str) -> str:
    from headwater.model.uri import normalise_uri

    return from_options(normalise_uri, written)


def _parse_prefix(written: str) -> str:
    from headwater.model.uri import parse_prefix

    return str(from_options(parse_prefix, written))


_Uri = Annotated[str, typer.Argument(metavar="URI", parser=_parse_uri, help="In any spelling.")]
_Column = Annotated[
    str | None,
    typer.Option(metavar="NAME", parser=_column_name, help="Follow only this column, or a field such as address.city."),
]
_Upstream = Annotated[bool, typer.Option("--upstream", help="Where it comes from.")]
_Downstream = Annotated[bool, typer.Option("--downstream", help="Where it goes. With neither flag, both.")]
_Depth = Annotated[int | None, typer.Option(min=1, help="How many edges to follow. By default all.")]
_Workspace = Annotated[str | None, typer.Option(help="Only assets whose home this is.")]
_Under = Annotated[str | None, typer.Option(metavar="URI", parser=_parse_prefix, help="Only under this prefix.")]
_OutputWithCsv = Annotated[
    Literal["text", "json", "csv"],
    typer.Option("--output", "-o", help="Text for people, JSON for programs, CSV for spreadsheets."),
]
# Spelt out here, since importing the model would slow down --help.
_AssetType = Literal["Dataset", "Dashboard", "Pipeline", "MlModel", "Generic"]
_SearchType = Literal["Dataset", "Dashboard", "Pipeline", "MlModel", "Generic", "Placeholder"]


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

    if placeholders and asset_type:
        raise UsageError("A placeholder has no type; give --placeholders or --type.")
    with connect(catalog) as client:
        if placeholders:
            undeclared = list(client.placeholders(workspace=workspace, under=under))
            terminal.print_answer(undeclared, output, assets.print_placeholders)
        else:
            found = list(client.assets(workspace=workspace, type=asset_type, under=under))
            terminal.print_answer(found, output, assets.print_assets)
            if workspace and not found and output == "text":
                hint = "Assets that a workspace only observes or annotates have no home in it."
                terminal.print_lines([(hint, "dim")])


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
    from headwater.cli.output import assets, terminal
    from headwater.model.responses.search import Filters

    filters = Filters(type=asset_type, workspace=workspace, tag=tag, owner=owner, under=under, technology=technology)
    with connect(catalog) as client:
        try:
            page = client.search(" ".join(text or ()), filters, limit=limit)
        except (InvalidInputError, UnicodeError) as error:
            raise UsageError(str(error)) from None
    terminal.print_answer(page, output, assets.print_hits)


@app.command()
def show(uri: _Uri, catalog: CatalogOption = None, output: OutputOption = "text") -> None:
    """Show an asset: what it is, its schema and tags, its neighbours and who stated each fact."""
    from headwater.cli.output import assets, terminal

    with connect(catalog) as client:
        asset = client.show(uri)
    terminal.print_answer(asset, output, assets.print_asset)


@app.command()
def history(
    uri: _Uri,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many of the newest changes.")] = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show what changed about an asset or source, when, and by which declarer. Newest first."""
    from headwater.cli.output import changes, terminal

    with connect(catalog) as client:
        entries, removed_before = [], None
        for page in client.history_pages(uri):
            entries += page.entries
            removed_before = page.removed_before
            if limit and len(entries) >= limit:
                break
    terminal.print_answer(entries[:limit], output, changes.print_history)
    if removed_before:  # Not in the output, which as JSON is a plain list.
        typer.echo(f"Changes before {terminal.timestamp(removed_before)} are no longer kept.", err=True)


@app.command()
def impact(
    uri: _Uri,
    column: _Column = None,
    depth: _Depth = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show what depends on an asset or a column, and whom to tell before changing it."""
    from headwater.cli.output import terminal
    from headwater.cli.output.lineage import print_impact

    with connect(catalog) as client:
        report = client.impact(uri, column, depth=depth)
    terminal.print_answer(report, output, functools.partial(print_impact, depth=depth))


@app.command()
def lineage(
    uri: _Uri,
    column: _Column = None,
    upstream: _Upstream = False,
    downstream: _Downstream = False,
    depth: _Depth = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show where an asset or a column comes from and where it goes."""
    from headwater.cli.output import terminal
    from headwater.cli.output.lineage import print_lineage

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
    print_lineage(graph, start, upstream=upstream, downstream=downstream, depth=depth)


@app.command()
def access(
    uri: _Uri,
    column: Annotated[str | None, typer.Option(metavar="NAME", parser=_column_name, help="Only this column.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Who can change it, and not who can read it.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also everything derived from it.")] = False,
    catalog: CatalogOption = None,
    output: _OutputWithCsv = "text",
) -> None:
    """Show who can read or change an asset, and by which path."""
    from headwater.cli.output import terminal
    from headwater.cli.output.access import print_access, print_access_csv

    with connect(catalog) as client:
        report = client.access(uri, column=column, write=write, downstream=downstream)
    terminal.print_answer(report, output, print_access_csv if output == "csv" else print_access)


@app.command()
def export(
    uri: Annotated[
        str | None, typer.Argument(metavar="[URI]", parser=_parse_uri, help="Only this asset's lineage.")
    ] = None,
    upstream: _Upstream = False,
    downstream: _Downstream = False,
    depth: _Depth = None,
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
