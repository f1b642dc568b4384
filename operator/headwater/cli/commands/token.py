"""The `token` commands: create, list and revoke."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from headwater.cli.options import CatalogOption, OutputOption, connect
from headwater.config import from_options
from headwater.model.errors import UsageError

app = typer.Typer(no_args_is_help=True, help="Manage the API's tokens. Needs the catalog's database, not its server.")

_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def _expiry(text: str) -> datetime:
    now = datetime.now(UTC)
    try:
        if re.fullmatch(r"([0-9]+[dhms])+", text):
            parts = re.findall(r"([0-9]+)(.)", text)
            time = now + sum((timedelta(**{_UNITS[unit]: int(number)}) for number, unit in parts), timedelta())
        else:
            time = datetime.fromisoformat(text)
            time = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError("Give --expires a duration such as 90d or 1h30m, or a date such as 2031-01-31.") from None
    if time <= now:
        raise UsageError("Give --expires a time in the future.")
    return time


@app.command()
def create(
    read: Annotated[bool, typer.Option("--read", help="It may read everything and write nothing.")] = False,
    write: Annotated[
        list[str] | None, typer.Option(metavar="WORKSPACE", help="It may also write here. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A note on whose it is.")] = None,
    expires: Annotated[
        datetime | None,
        typer.Option(
            metavar="WHEN",
            parser=_expiry,
            help="A duration such as 90d or 1h30m, or a date or time in ISO 8601, by default in UTC. Otherwise never.",
        ),
    ] = None,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Print a new token. It is stored hashed, so it cannot be shown again."""
    from headwater import api
    from headwater.cli.output.terminal import print_json

    if read == bool(write):
        raise UsageError("Give either --read or --write WORKSPACE.")
    request = from_options(api.TokenRequest, name=name, write=write or [], expires_at=expires)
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

    def end(at: datetime | None) -> str:
        return timestamp(at) + (" (expired)" if at <= datetime.now(UTC) else "") if at else "never"

    with connect(catalog) as client:
        tokens = client.tokens().tokens
    if output == "json":
        print_json(tokens)
    else:
        rows = [
            (info.id, info.name, ", ".join(info.write) or "nothing", timestamp(info.created_at), end(info.expires_at))
            for info in tokens
        ]
        print_lines(table_lines(("ID", "NAME", "WRITES", "CREATED", "EXPIRES"), rows))


@app.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")], catalog: CatalogOption = None) -> None:
    """Make a token invalid at once."""
    with connect(catalog) as client:
        client.revoke_token(token_id)
    print("Revoked.")
