"""The routes under /api/v1. A function's name is its operation id, and its docstring goes into openapi.json."""

from headwater import api
from headwater.model.base import Record

# FastAPI warns of a body whose model is built only when it is first used. A command would pay for building them all.
for model in vars(api).values():
    if isinstance(model, type) and issubclass(model, Record):
        model.model_config["defer_build"] = False
        model.model_rebuild()
