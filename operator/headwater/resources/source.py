from headwater.model.declaration import Declaration, Source
from headwater.resources.base import MEMBER_FIELDS, MemberSpec
from headwater.resources.fields import Line, Names, Text, UriField


class SourceSpec(MemberSpec):
    """A system that holds assets, such as a database, a bucket or a BI tool."""

    uri: UriField
    """A URI prefix, such as postgres://db.acme.io:5432/shop. An asset belongs to the Source with the longest one."""
    display_name: Line | None = None
    """A name for people."""
    description: Text | None = None
    """What the system is for, in Markdown."""
    owners: Names = []
    """Whom to ask: addresses or team names."""
    tags: Names = []
    """Free labels, such as production."""

    def declaration(self, workspace: str) -> Declaration:
        return Declaration(sources=[Source(**self.stated(*MEMBER_FIELDS))])
