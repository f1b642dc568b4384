"""Gives a project that was compiled for a pull request the names that it will have in production.

A model is matched with the registered one of its unique id, unless what decides its name has changed: then it moves.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from headwater.extractors.dbt.manifest import Constraint, Manifest, Node
from headwater.extractors.dbt.project import Project
from headwater.extractors.dbt.warehouse import Name
from headwater.model.base import digest
from headwater.model.compatibility.tables.grants import DBT_PLACEMENT
from headwater.model.declaration import Asset, Declaration

_SETTINGS = ("database", "schema", "alias", "target_database", "target_schema")
_SET_BY_TARGET = re.compile(rf"\b({'|'.join(_SETTINGS)})\s*=([^,\n]{{0,200}}\b(?:target\.|env_var|generate_)[^,\n]*)")
_NAMING_MACRO = re.compile(r"generate_(database|schema|alias)_name")
_PART = re.compile(r'"[^"\n]+"|`[^`\n]+`|\[[^\[\]\n]+\]|(?<![\w$])[\w$]+')
_DOTTED = re.compile(rf"(?:{_PART.pattern})(?:\.(?:{_PART.pattern}))+")


class Relocated(NamedTuple):
    manifest: Manifest
    notes: list[str]


def placements(project: Project, manifest: Manifest) -> dict[str, str]:
    """Digests of the settings that name a relation, rendered and as written, and of such macros."""
    code = _naming_macros(manifest).values()
    macros, words = digest(code)[:8], set(re.findall(r"\w+", " ".join(code)))

    def of(node: Node) -> str:
        written = node.config | node.unrendered_config | dict(_SET_BY_TARGET.findall(node.raw_code))
        # A macro may name a relation by more than its settings.
        folder = node.original_file_path.replace("\\", "/").rpartition("/")[0]
        others = dict.fromkeys(("fqn", "path", "original_file_path"), folder)
        others |= {"tags": str(node.all_tags), "meta": str(sorted(node.all_meta.items())), "group": node.group}
        used = [value for word, value in others.items() if word in words]
        return "-".join([*(digest([_settings(config), *used])[:8] for config in (node.config, written)), macros])

    return {node.unique_id: of(node) for node in _tables(project)}


def mapped(manifest: Manifest, project: Project, schema_map: Sequence[str]) -> Manifest:
    """With the schemas that the user has mapped."""

    def rename(namespace: Name) -> Name:
        for entry in schema_map:
            old, new = (side.split(".") for side in entry.split("="))
            pairs = zip(old, namespace[-len(old) :], strict=False)
            found = [re.fullmatch(re.escape(one).replace(r"\*", "(.*)"), part, re.IGNORECASE) for one, part in pairs]
            if len(old) <= len(namespace) and all(found):
                stars = [star for match in found if match for star in match.groups()]
                parts = [project.warehouse.exact(one).replace("*", stars[-1] if stars else "") for one in new]
                return (*namespace[: -len(parts)], *parts)
        return namespace

    names = {node.unique_id: project.name_of(node) for node in project.with_relations}
    return _renamed(manifest, project, {key: (*rename(name[:-1]), name[-1]) for key, name in names.items()})


def matched(manifest: Manifest, project: Project, registered: Declaration) -> Relocated:
    """With each model where it is registered, and the others in the schemas that those tell."""
    stored = {str(one.properties.get("dbt.id")): one for one in registered.assets if one.type == "Dataset"}
    was = {key: project.warehouse.name_in(asset.uri) for key, asset in stored.items()}
    now, fold = placements(project, manifest), project.warehouse.key
    tables = [node for node in _tables(project) if node.unique_id in stored and not node.deferred]
    tables = [node for node in tables if len(was[node.unique_id]) == len(project.name_of(node))]
    production = {fold(was[node.unique_id][:-1]) for node in tables}
    elsewhere = [node for node in tables if fold(project.name_of(node)[:-1]) not in production]
    if not elsewhere:
        return Relocated(manifest, [])
    recorded = {key: str(asset.properties.get(DBT_PLACEMENT, now.get(key))).split("-") for key, asset in stored.items()}
    if any(recorded[node.unique_id][-1] != now[node.unique_id].split("-")[-1] for node in elsewhere):
        advice = "If this is a pull request's own schema, say where its models will be with --schema-map."
        return Relocated(manifest, [f"A macro that names relations has changed, so names count as they are. {advice}"])

    settled = [node for node in tables if _keeps_settings(node, stored[node.unique_id], project, now[node.unique_id])]
    if not any(DBT_PLACEMENT in asset.properties for asset in stored.values()):
        settled = _without_a_lost_schema(settled, project, was)
    names = {}
    has_own_aliases = "alias" in _naming_macros(manifest)
    for node in _moved_together(settled, project, was):
        if fold(project.name_of(node)[:-1]) not in production:
            name = was[node.unique_id]
            names[node.unique_id] = name if has_own_aliases else (*name[:-1], project.name_of(node)[-1])
    schemas = _Schemas(project, names)
    for node in project.with_relations:
        name = project.name_of(node)
        if node.unique_id in was and "{" in node.unrendered_database + node.unrendered_schema:
            names[node.unique_id] = (*was[node.unique_id][:-1], name[-1])  # A source that each target has elsewhere.
        elif node.unique_id not in names and fold(name) != fold(was.get(node.unique_id, ())):
            names[node.unique_id] = (*schemas.of(node), name[-1])
    return Relocated(_renamed(manifest, project, names), [])


def _tables(project: Project) -> list[Node]:
    return [node for node in project.builders if not node.is_ephemeral]


def _settings(config: Mapping[str, object], keys: Iterable[str] = _SETTINGS) -> str:
    return json.dumps([config.get(key) or None for key in keys])


def _schema_settings(node: Node) -> str:
    return _settings(node.config, (key for key in _SETTINGS if key != "alias"))


def _naming_macros(manifest: Manifest) -> dict[str, str]:
    """The project's own, by the part of a name that each makes."""
    found: dict[str, str] = defaultdict(str)
    for _, macro in sorted(manifest.macros.items()):
        if not manifest.is_built_in(macro) and (match := _NAMING_MACRO.search(macro.name)):
            found[match[1]] += " ".join(macro.macro_sql.split())
    return found


def _keeps_settings(node: Node, stored: Asset, project: Project, placement: str) -> bool:
    if recorded := stored.properties.get(DBT_PLACEMENT):
        return any(old == new for old, new in zip(str(recorded).split("-")[:2], placement.split("-"), strict=False))
    # Without a record, a setting must at least show in the registered name.
    name = project.warehouse.name_in(stored.uri)
    parts = {"alias": name[-1], "schema": name[-2:][0], "database": name[0]}
    by_target = dict(_SET_BY_TARGET.findall(node.raw_code))
    return all(
        f"_{parts[key.removeprefix('target_')]}".lower().endswith(f"_{node.config[key]}".lower())
        for key in _SETTINGS
        if node.config.get(key) and key not in by_target and "{{" not in str(node.unrendered_config.get(key))
    )


def _without_a_lost_schema(nodes: list[Node], project: Project, was: Mapping[str, Name]) -> list[Node]:
    """Models that share a schema and its settings also did in production, unless some have lost their custom schema.

    Those that stay were in the schema that starts the others' names, or else in the one that most were in.
    """
    groups: dict[tuple[Name, str], Counter[Name]] = defaultdict(Counter)
    for node in nodes:
        groups[project.name_of(node)[:-1], _schema_settings(node)][was[node.unique_id][:-1]] += 1

    def usual(counts: Counter[Name]) -> Name:
        stems = [one for one in counts if any(".".join(other).startswith(f"{'.'.join(one)}_") for other in counts)]
        return max(stems or counts, key=counts.__getitem__)

    places = {group: usual(counts) for group, counts in groups.items()}
    return [one for one in nodes if was[one.unique_id][:-1] == places[project.name_of(one)[:-1], _schema_settings(one)]]


def _moved_together(nodes: Sequence[Node], project: Project, was: Mapping[str, Name]) -> Iterator[Node]:
    """Another target takes along all the models that shared a schema and its settings. One that leaves them moves."""
    groups = defaultdict(list)
    for node in nodes:
        groups[project.warehouse.key(was[node.unique_id][:-1]), _schema_settings(node)].append(node)
    for (registered, _), group in groups.items():
        places = [project.warehouse.key(project.name_of(node)[:-1]) for node in group]
        if registered not in places:
            usual = Counter(places).most_common(1)[0][0]
            yield from (node for node, place in zip(group, places, strict=True) if place == usual)


class _Schemas:
    """What the matched models tell of the schemas of new models, of those that move, and of sources."""

    def __init__(self, project: Project, names: Mapping[str, Name]) -> None:
        self._project = project
        self._known: dict[Name, set[Name]] = defaultdict(set)
        self._by_settings: dict[tuple[Name, str], Name] = {}
        for key, name in names.items():
            node = project.nodes[key]
            self._known[project.name_of(node)[:-1]].add(name[:-1])
            self._by_settings.setdefault((project.name_of(node)[:-1], _schema_settings(node)), name[:-1])
        self._databases = {old[:-1]: new[:-1] for (old, _), new in self._by_settings.items()}

    def of(self, node: Node) -> Name:
        namespace = self._project.name_of(node)[:-1]
        if found := self._by_settings.get((namespace, _schema_settings(node))):
            return found
        if not namespace:
            return namespace
        database, schema = self._databases.get(namespace[:-1], namespace[:-1]), namespace[-1]
        # By default dbt appends a custom schema to the target's.
        for old, news in self._known.items():
            if schema.startswith(f"{old[-1]}_") and len(news) == 1:
                return (*database, next(iter(news))[-1] + schema.removeprefix(old[-1]))
        return (*database, schema)


def _renamed(manifest: Manifest, project: Project, names: Mapping[str, Name]) -> Manifest:
    """With these names for the relations of these nodes, also wherever SQL has them."""
    warehouse = project.warehouse
    changed = {key: name for key, name in names.items() if name != project.name_of(project.nodes[key])}
    relations = {warehouse.key(project.name_of(project.nodes[key])): name for key, name in changed.items()}
    namespaces = defaultdict(set)
    for key, name in names.items():
        namespaces[warehouse.key(project.name_of(project.nodes[key])[:-1])].add(name[:-1])
    # SQL may leave the database out.
    relations |= {old[1:]: new[1:] for old, new in relations.items() if len(old) == 3}

    def rename(match: re.Match[str]) -> str:
        written = _PART.findall(match[0])
        quotes = [(part[0], part[-1]) if part[0] in '"`[' else ("", "") for part in written]
        parts = tuple(
            warehouse.exact(part[1:-1] if quote[0] else part, bool(quote[0]))
            for part, quote in zip(written, quotes, strict=True)
        )
        key = warehouse.key(parts)
        only = namespaces.get(key[:-1], ())
        new = relations.get(key[:3]) or relations.get(key[:2]) or (next(iter(only)) if len(only) == 1 else ())
        for at, part in enumerate(new):
            if warehouse.key((part,)) != key[at : at + 1]:
                is_plain = re.fullmatch(r"\w+", part) and warehouse.exact(part) == part
                written[at] = part.join(quotes[at]) if quotes[at][0] or is_plain else warehouse.in_sql((part,))
        return ".".join(written)

    def constraints(given: list[Constraint]) -> list[Constraint]:
        return [
            one.model_copy(update={key: _DOTTED.sub(rename, getattr(one, key)) for key in ("to", "expression")})
            for one in given
        ]

    def moved(node: Node) -> Node:
        columns = {
            key: column.model_copy(update={"constraints": constraints(column.constraints)})
            for key, column in node.columns.items()
        }
        update: dict[str, object] = {"constraints": constraints(node.constraints), "columns": columns}
        update["compiled_code"] = _DOTTED.sub(rename, node.compiled_code)
        if name := changed.get(node.unique_id):
            update |= {"relation_name": _DOTTED.sub(rename, node.relation_name), "production_name": name}
        return node.model_copy(update=update)

    if not changed:
        return manifest
    parts = {"nodes": manifest.nodes, "sources": manifest.sources}
    return manifest.model_copy(
        update={part: {key: moved(node) for key, node in nodes.items()} for part, nodes in parts.items()}
    )
