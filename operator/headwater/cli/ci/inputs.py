"""The inputs of the action and the template. They arrive as variables, so that none is ever part of a script."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.model.databases import FailOn
from headwater.model.errors import UsageError

_PREFIX = "HEADWATER_CI_"


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _accounts(text: str) -> dict[str, str]:
    pairs = [line.rpartition("=") for line in _lines(text)]
    if not all(owner and account.strip().startswith("@") for owner, _, account in pairs):
        raise ValueError("write each line as OWNER=@USER or OWNER=@GROUP/TEAM")
    return {owner.strip().lower(): account.strip() for owner, _, account in pairs}


_Lines = Annotated[list[str], BeforeValidator(_lines)]


class JobInputs(BaseModel, frozen=True):
    """action.yml describes each."""

    manifest: _Lines = []
    extractor: str = ""
    name: str | None = None
    workspace: str | None = None
    owner: _Lines = []
    migrations: Path | None = None
    command: str = ""
    pass_env: _Lines = []
    proxy: str = ""
    fail_on: FailOn | None = None
    allow: _Lines = []
    comment: bool = True
    mention_owners: bool = False
    require_approval: bool = False
    accounts: Annotated[dict[str, str], BeforeValidator(_accounts)] = {}
    registers: bool = Field(True, alias="register")
    force: bool = False

    @classmethod
    def read(cls) -> Self:
        """A host passes an input that was left out as an empty one."""
        given = {
            name.removeprefix(_PREFIX).lower(): value.strip()
            for name, value in os.environ.items()
            if name.startswith(_PREFIX) and value.strip()
        }
        try:
            inputs = cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").replace("Input", "it")
            raise UsageError(f"The input {str(problem['loc'][0]).replace('_', '-')} is wrong: {cause}.") from None
        if bool(inputs.manifest) == bool(inputs.extractor):
            raise UsageError("Give either the input manifest or the input extractor.")
        if inputs.extractor and (inputs.owner or inputs.migrations or inputs.proxy):
            raise UsageError("The inputs owner, migrations and proxy are for a manifest; give the extractor its flags.")
        return inputs

    def environment(self) -> dict[str, str]:
        """What the pull request's own code may see."""
        return UserCodeOptions.parse({"--pass-env": self.pass_env}, "command").environment()
