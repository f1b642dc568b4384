"""The `token` commands: create, list and revoke."""

from typing import Annotated

import typer

from headwater.cli.options import CatalogOption, OutputOption, connect
from headwater.config import from_options
from headwater.model.errors import UsageError

app = typer.Typer(no_args_is_help=True, help="Manage the API's tokens. Needs the catalog's database, not its server.")


@app.command()
def create(
    read: Annotated[bool, typer.Option("--read", help="It may read everything and write nothing.")] = False,
    write: Annotated[
        list[str] | None, typer.Option(metavar="WORKSPACE", help="It may also write here. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A note on whose it is.")] = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    from headwater import api
    from headwater.cli.output.terminal import print_json

    if read == bool(write):
        raise UsageError("Give either --read or --write WORKSPACE.")
    request = from_options(api.TokenRequest, name=name, write=write or [])
    with connect(catalog) as client:
        created = client.create_token(request)
    if output == "json":
        print_json(created)
    else:
        print(created.token)


@app.command("list")
def list_tokens(catalog: CatalogOption = None, output: OutputOption = "text") -> None:
    """List the tokens."""
    from headwater.cli.output.terminal import print_json, print_lines, table_lines, timestamp

    with connect(catalog) as client:
        tokens = client.tokens().tokens
    if output == "json":
        print_json(tokens)
    else:
        rows = [(info.id, info.name, ", ".join(info.write) or "nothing", timestamp(info.created_at)) for info in tokens]
        print_lines(table_lines(("ID", "NAME", "WRITES", "CREATED"), rows))


@app.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")], catalog: CatalogOption = None) -> None:
    """Make a token invalid at once."""
    with connect(catalog) as client:
        client.revoke_token(token_id)
    print("Revoked.")
