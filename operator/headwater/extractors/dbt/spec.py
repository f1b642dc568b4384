from pathlib import Path
from typing import Annotated

from headwater.extractors.sdk.fields import RepositoryUrl
from headwater.extractors.sdk.options import Metavar, Options, Positional
from headwater.extractors.sdk.spec import ExtractorSpec


class DbtOptions(Options):
    """A dbt project's models, sources, seeds, snapshots and exposures, with column lineage."""

    manifest: Annotated[Path, Metavar("FILE"), Positional()]
    """target/manifest.json, best after dbt compile."""
    catalog_file: Annotated[Path | None, Metavar("FILE")] = None
    """target/catalog.json, for all columns and their types."""
    target: Annotated[str, Metavar("NAME")]
    """The dbt target that wrote them, such as prod."""
    warehouse: Annotated[str, Metavar("URI")]
    """Its scheme and host, such as postgres://db:5432. It is never contacted."""
    project: Annotated[str | None, Metavar("NAME")] = None
    """The project's name. By default, the manifest's."""
    project_dir: Annotated[Path | None, Metavar("DIR")] = None
    """The folder of dbt_project.yml, for links to files."""
    repository: RepositoryUrl = None
    materialize_tests: bool = False
    """On Decodable: the profile has materialize_tests: true."""


SPEC = ExtractorSpec(
    name="dbt", options=DbtOptions, prepare="headwater.extractors.dbt.extract:prepare", reads=("files",)
)
