"""Pipeline links: Sifflet's way to say that a pipeline triggers dbt models."""

import re
from typing import Literal

from headwater.catalog.write.replace import Write
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.declarer import Declarer
from headwater.model.errors import InvalidInputError
from headwater.model.uri import WILDCARD, normalise_endpoint
from headwater.resources.base import ManifestModel
from headwater.resources.fields import Name

_PLAIN_PART = re.compile(r"[\w$-]+")
# Anything else would read as a host or a pattern, or lose its end.
_PLAIN_PIPELINE = re.compile(r'(?![/\s])[^"*]*[^"*/\s]')


class PipelineMetadata(ManifestModel):
    pipeline_name: Name


class AutomationPlatform(ManifestModel):
    type: Literal["airflow", "other"]
    metadata: PipelineMetadata


class DbtMetadata(ManifestModel):
    project: Name
    target: Name
    model: Name = WILDCARD


class DbtJob(ManifestModel):
    type: Literal["dbt"]
    metadata: DbtMetadata


class PipelineLink(ManifestModel):
    link_type: Literal["pipeline"] = "pipeline"
    automation_platform: AutomationPlatform
    job: DbtJob

    def write(self, workspace: str) -> Write:
        """Each link is a declarer of its own, so that neither a sync nor another link replaces it."""
        pipeline = _normalised(self._pipeline(), "automationPlatform.metadata.pipelineName")
        models = _normalised(self._models(), "job.metadata")
        declarer = Declarer(kind="PipelineLink", name=f"{pipeline}/{models}", workspace=workspace, origin="declared")
        asset, edge = Asset(uri=pipeline, type="Pipeline"), Edge(from_=pipeline, to=models, type="Trigger")
        return Write(declarer, Declaration(assets=[asset], edges=[edge]))

    def _pipeline(self) -> str:
        scheme = "airflow" if self.automation_platform.type == "airflow" else "pipeline"
        return f"{scheme}:{_quote(self.automation_platform.metadata.pipeline_name, _PLAIN_PIPELINE)}"

    def _models(self) -> str:
        dbt = self.job.metadata
        model = WILDCARD if dbt.model == WILDCARD else _quote(dbt.model, _PLAIN_PART)
        return f"dbt:{_quote(dbt.project, _PLAIN_PART)}.{_quote(dbt.target, _PLAIN_PART)}.{model}"


def _quote(name: str, plain: re.Pattern[str]) -> str:
    return name if plain.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def _normalised(uri: str, field: str) -> str:
    try:
        return normalise_endpoint(uri)
    except InvalidInputError as error:
        raise InvalidInputError(f"{field}: {error}") from None
