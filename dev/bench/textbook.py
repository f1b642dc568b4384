"""The operator as kopf's tutorial would have it: a handler for each change, and a transaction in each handler.

It writes to the catalog with the same code as the real one, so only the way of using kopf differs.
"""

import json
import os
from typing import Any

import kopf

from headwater.catalog.db.engine import Database
from headwater.catalog.write.replace import Write, replace_declarations, retraction
from headwater.controller.runtime.conditions import timestamp
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATA_ASSET
from headwater.resources.manifest import parse_spec

database = Database(os.environ["HEADWATER_CATALOG"])
database.open()


@kopf.on.create(API_VERSION, DATA_ASSET.plural)
@kopf.on.update(API_VERSION, DATA_ASSET.plural)
def store(body: kopf.Body, patch: kopf.Patch, **_: Any) -> None:
    with database.writing() as connection:
        replace_declarations(connection, [_write_of(body)])
    generation = {"observedGeneration": body.meta["generation"]}
    ready = {"type": "Ready", "status": "True", "reason": "Synced", "message": "In the catalog"}
    patch.status.update(generation, conditions=[ready | generation | {"lastTransitionTime": timestamp()}])


@kopf.on.delete(API_VERSION, DATA_ASSET.plural)
def retract(body: kopf.Body, **_: Any) -> None:
    with database.writing() as connection:
        replace_declarations(connection, [retraction(_write_of(body).declarer)])


def _write_of(body: kopf.Body) -> Write:
    spec = parse_spec(DATA_ASSET, json.dumps(dict(body.spec)))
    declarer = DATA_ASSET.declarer("prod", body.meta["namespace"], body.meta["name"], spec)
    return Write(declarer, spec.declaration(declarer.workspace))
