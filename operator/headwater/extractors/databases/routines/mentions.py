"""What SQL that cannot be traced may use: every table, column and routine whose name is in its text."""

import re
from collections.abc import Iterator, Sequence

from headwater.extractors.databases.routines.frame import Frame
from headwater.extractors.databases.routines.names import Name
from headwater.extractors.sql.inputs import Inputs, SourceColumn, merge_inputs, unresolved

_PART = r"""(?:"[^"\n']{1,128}"|`[^`\n']{1,128}`|\[[^]\n']{1,128}]|(?<![\w$@#%])[^\W\d][\w$]*)"""
_NAME = re.compile(rf"{_PART}(?:\.{{1,2}}{_PART})*")
_WORD = re.compile(r"[^\W\d][\w$]*")
_BEFORE_TARGET = {"insert", "into", "update", "merge", "delete", "copy", "truncate", "replace"}
_BEFORE_TABLE = {"from", "join", "table", "view", "concurrently", *_BEFORE_TARGET}
# The table's name ends its string, or has a placeholder.
_WRITES_ANYWHERE = re.compile(
    r"""\b(?:(?:insert|merge|replace)\s+into|create\s+table|update(?=.{0,200}\bset\b))\s+[\w.`"]*[%'{]""", re.I | re.S
)
_IN_BETWEEN = {"only", "ignore"}


def mention(frame: Frame, text: str, reason: str, given: Sequence[Inputs] = ()) -> Inputs:
    """Records the text as a possible consumer of what it names, and gives what may come out of it."""
    usage, names = frame.usage, list(_names(text, frame))
    words = {part for _, name in names for part in name}
    values = [one.value for name, one in frame.variables.items() if name in words or name.lstrip("@") in words]
    values += given
    for routine in (row for _, name in names for row in frame.names.called(name, frame.path)):
        result, called = frame.shared.call(routine, {})
        values.append(result)
        usage.add(called)
    whole = merge_inputs(values)
    rows = {source.uri for value in values for part in (value.fields or {}).values() for source in part.stored}
    rows |= {
        source.uri
        for name, table in frame.transition_tables.items()
        if name in words
        for source in table.whole_row().flows
    }
    tables = use_names(frame, text, rows)
    usage.possible |= tables
    usage.untraced.add(reason)

    sources = tables | {source.uri for source in whole.flows}
    targets = {
        table.uri
        for before, name in names
        if before in _BEFORE_TARGET
        for table in frame.names.namesakes(name)
        if table.uri
    }
    for uri in targets:
        frame.writing(uri).possible |= sources
    if _WRITES_ANYWHERE.search(text):
        usage.leaks |= sources
    return merge_inputs([whole.as_indirect("filter"), unresolved(f"{frame.label} is not followed, as {reason}")])


def use_names(frame: Frame, text: str, known: set[str], *, may_be_gone: bool = False) -> set[str]:
    """Records the tables that the text names, and their columns and those of `known`. Gives all those tables."""
    names = list(_names(text, frame))
    tables = set(known)
    for before, name in names:
        # The name of a table may go on with a column's.
        starts = {name[:length] for length in range(1, len(name) + 1)}
        found = {table.uri for start in starts for table in frame.names.namesakes(start) if table.uri}
        tables |= found
        if not found and not may_be_gone and before in _BEFORE_TABLE and name[-1] not in frame.shared.temporary:
            frame.lacks(frame.names.places(name, frame.path), possible=True)
    words = {frame.names.rules.column_key(part): part for _, name in names for part in name}
    for uri in tables:
        columns = {frame.names.rules.column_key(name): name for name in frame.names.tables[uri].columns or ()}
        frame.usage.named.update(SourceColumn(uri, columns[word]) for word in columns.keys() & words.keys())
        for word in words.keys() - columns.keys():  # Any of them may be a column that is gone.
            frame.lacks([uri], words[word], possible=True)
    frame.usage.tables |= tables
    return tables


def _names(text: str, frame: Frame) -> Iterator[tuple[str, Name]]:
    """Each dotted name, with the word before it. Quotes may be another language's, so what they hold is read too."""
    folds = frame.names.rules.family != "mysql"
    earlier = before = ""
    for found in _NAME.finditer(text):
        parts = re.findall(_PART, found[0])
        name = tuple(part[1:-1] if part[0] in '"`[' else part.lower() if folds else part for part in parts)
        # DELETE FROM writes, and FOR UPDATE does not.
        yield {("delete", "from"): "delete", ("for", "update"): ""}.get((earlier, before), before), name
        if len(parts) == 1 and parts[0][0] in '"`[' and not _WORD.fullmatch(name[0]):
            yield from _names(name[0], frame)
        if found[0].lower() not in _IN_BETWEEN:
            earlier, before = before, found[0].lower()
        if found[0] != found[0].lower() and parts[0][0] not in '"`[':  # In a string, it may be quoted later on.
            yield "", tuple(part.lower() if not folds else part for part in parts)
