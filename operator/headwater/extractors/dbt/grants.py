"""Who may use a relation, by its `grants` and by what hooks grant."""

import re
from collections import defaultdict
from collections.abc import Iterable

from headwater.extractors.dbt.manifest import Node, as_dict, as_strings
from headwater.extractors.dbt.warehouse import Warehouse
from headwater.extractors.sdk.text import safe_name
from headwater.model.errors import InvalidInputError
from headwater.model.grants import PUBLIC, Grant, Privilege, parse_privileges, sorted_privileges

# What BigQuery and Databricks call them.
_OTHER_WORDS = {
    "roles/bigquery.dataviewer": ["read"],
    "roles/bigquery.dataeditor": ["all"],
    "roles/bigquery.dataowner": ["control"],
    "roles/bigquery.admin": ["control"],
    "roles/bigquery.metadataviewer": [],
    "roles/viewer": ["read"],
    "roles/editor": ["all"],
    "modify": ["write"],
}
_SET_BY_TARGET = re.compile(r"\bgrants\s*=[^}]{0,500}\b(target\.|env_var)")


def privileges_of(word: str) -> list[Privilege] | None:
    """None for a word that is not known."""
    try:
        return parse_privileges(_OTHER_WORDS.get(word.lower(), [word]))
    except InvalidInputError:
        return None


def principal_of(written: str, warehouse: Warehouse, *, is_quoted: bool = False) -> str:
    """dbt puts the name into a GRANT as it is, so the engine folds it. An address keeps its case."""
    if len(written) > 2 and written[0] == written[-1] and written[0] in '"`':
        written, is_quoted = written[1:-1], True
    if written.upper() == PUBLIC:
        return PUBLIC
    return safe_name(warehouse.exact(written, is_quoted or "@" in written))


def configured_grants(node: Node, warehouse: Warehouse) -> tuple[list[Grant], list[str]]:
    """The grants in the node's config, and the gaps that privileges of unknown meaning leave."""
    grants, gaps = list[Grant](), []
    for key, given in as_dict(node.config.get("grants")).items():
        if (privileges := privileges_of(word := key.removeprefix("+"))) is None:
            gaps.append(f"It grants {safe_name(word)}, and what that allows is not known.")
        elif privileges:
            names = (principal_of(name, warehouse) for name in as_strings(given))
            grants += (Grant(principal=name, privileges=privileges) for name in names)
    return grants, gaps


def depend_on_target(node: Node) -> bool:
    return "{{" in str(node.unrendered_config.get("grants")) or bool(_SET_BY_TARGET.search(node.raw_code))


def united(grants: Iterable[Grant]) -> list[Grant]:
    """One for each principal and set of columns."""
    found: dict[tuple[str, tuple[str, ...]], list[Privilege]] = defaultdict(list)
    for grant in grants:
        found[grant.principal, tuple(grant.columns)] += grant.privileges
    return [
        Grant(principal=principal, privileges=sorted_privileges(privileges), columns=list(columns))
        for (principal, columns), privileges in sorted(found.items())
    ]
