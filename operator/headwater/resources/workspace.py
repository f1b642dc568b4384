"""The Workspace kind: a team's part of the catalog."""

from headwater.model.declaration import Declaration, Workspace
from headwater.resources.base import Spec
from headwater.resources.fields import Names, Text, Url


class WorkspaceSpec(Spec):
    """A team's part of the catalog. Other objects in the namespace join it by name."""

    description: Text | None = None
    """What the workspace holds, in Markdown."""
    owners: Names = []
    """Whom to ask: addresses or team names."""
    repository: Url | None = None
    """The Git repository of its manifests, for links that edit them. Or a link to a file, with {file} for its path."""

    def declaration(self, workspace: str) -> Declaration:
        return Declaration(workspaces=[Workspace(name=workspace, **self.to_dict())])
