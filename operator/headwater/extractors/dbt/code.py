"""What a node's SQL is compiled from: its template, the macros that it calls, and its ephemeral parents."""

import re
from collections import defaultdict
from functools import cache

from headwater.extractors.dbt.manifest import Manifest, Node
from headwater.extractors.dbt.project import Project
from headwater.model.base import digest

NO_CODE = ("", "--placeholder--")

_CALLED = re.compile(r"(\w+)\s*\(")
_OF_THE_RUN = re.compile(r"\b(target\.(name|schema|database|dbname)|run_started_at|invocation_id|modules\.datetime)\b")
_VARIABLE = re.compile(r"\b(env_)?var\s*\(")


class Code:
    """Macros are found by name, since a parsed manifest lists other `depends_on.macros` than a compiled one."""

    def __init__(self, project: Project, manifest: Manifest) -> None:
        self._project = project
        self._macros: dict[str, list[str]] = defaultdict(list)
        for _, macro in sorted(manifest.macros.items()):
            if not manifest.is_built_in(macro):  # An adapter's version is NAME__macro.
                self._macros[macro.name.rpartition("__")[2]].append(macro.macro_sql)
        self._calls_in, self._behind = cache(self._find_calls), cache(self._with_callees)
        self._digest_of = cache(lambda name: digest(self._behind(name)))

    def checksums(self) -> dict[str, str]:
        """Two digests for each node, by unique id: of its code, and of its descriptions."""
        project, checksums = self._project, {}
        for node in project.with_relations:
            if (own := self._of_file(node))[0] or node.resource_type == "source":
                parents = project.parents(node, past_ephemeral=True)
                own += map(project.output_uri, [node, *parents])
                own += (part for parent in parents if parent.is_ephemeral for part in self._of_file(parent))
                texts = [
                    node.description,
                    *(one.name + one.description for one in node.columns.values() if one.description),
                ]
                checksums[node.unique_id] = f"{digest(own)[:16]}-{digest(texts)[:8]}"
        return checksums

    def varies_only_by_run(self, node: Node) -> bool:
        """Whether the target or the time explains that the same code compiles differently, and no variable can."""
        return any(map(_OF_THE_RUN.search, self._templates(node))) and not self.has_variables(node)

    def has_variables(self, node: Node) -> bool:
        """Their values are in no manifest, so only the compiled SQL shows when one changes."""
        return any(map(_VARIABLE.search, self._templates(node)))

    def _templates(self, node: Node) -> list[str]:
        ephemeral = [parent for parent in self._project.parents(node, past_ephemeral=True) if parent.is_ephemeral]
        texts = [one.raw_code for one in (node, *ephemeral)]
        return texts + [code for text in texts for name in self._calls_in(text) for code in self._behind(name)]

    def _of_file(self, node: Node) -> list[str]:
        code = node.raw_code.replace("\r\n", "\n").strip()
        text = str(node.checksum.get("checksum", "")) if code in NO_CODE else code
        return [text, *map(self._digest_of, sorted(self._calls_in(code)))]

    def _find_calls(self, code: str) -> set[str]:
        return self._macros.keys() & {name.rpartition("__")[2] for name in _CALLED.findall(code)}

    def _with_callees(self, name: str) -> list[str]:
        """The code of a macro and of all that it calls."""
        names = [name]
        for caller in names:
            names += sorted(set().union(*map(self._calls_in, self._macros[caller])) - set(names))
        return [code for one in names for code in self._macros[one]]
