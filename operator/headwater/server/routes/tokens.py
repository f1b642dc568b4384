"""Routes that manage tokens. They need direct access to the database, so that no token can create another."""

from http import HTTPStatus

from fastapi import APIRouter, Depends

from headwater import api
from headwater.catalog.state import tokens
from headwater.server.auth import Caller
from headwater.server.dependencies import Catalog
from headwater.server.turn_route import TurnRoute


async def _admin_only(caller: Caller) -> None:
    caller.require_admin("manage tokens")


router = APIRouter(
    route_class=TurnRoute, prefix="/tokens", dependencies=[Depends(_admin_only)], include_in_schema=False
)


@router.post("")
def create_token(request: api.TokenRequest, catalog: Catalog) -> api.NewToken:
    secret, info = catalog.write(lambda connection: tokens.create_token(connection, **dict(request)))
    return api.NewToken(**dict(info), token=secret)


@router.get("")
def list_tokens(catalog: Catalog) -> api.TokenList:
    with catalog.reading() as connection:
        return api.TokenList(tokens=tokens.list_tokens(connection))


@router.delete("", status_code=HTTPStatus.NO_CONTENT)
def revoke_token(id: api.Text, catalog: Catalog) -> None:
    catalog.write(lambda connection: tokens.revoke_token(connection, id))
