"""Bodies that cost the most memory for their size, each made of any number of one kind of item."""

import json
from collections.abc import Callable
from typing import Any

from headwater.resources import API_VERSION


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def _registration(**declaration: object) -> bytes:
    return _json({"workspace": "large", "type": "test", "name": "heavy", "declaration": declaration})


def _tables(columns: int, width: int) -> list[dict[str, Any]]:
    def schema(first: int) -> dict[str, object]:
        return {"columns": [{"name": f"c{number}"} for number in range(first, min(first + width, columns))]}

    return [{"uri": f"x:t{first}", "type": "Dataset", "schema": schema(first)} for first in range(0, columns, width)]


def _plan(specs: list[dict[str, Any]]) -> bytes:
    def manifest(kind: str, name: str, spec: object) -> dict[str, object]:
        return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}

    assets = (manifest("DataAsset", f"a{number}", spec | {"workspace": "w"}) for number, spec in enumerate(specs))
    return _json({"manifests": [manifest("Workspace", "w", {}), *assets]})


def _assets(count: int, **fields: object) -> list[dict[str, Any]]:
    return [{"uri": f"x:a{number}", "type": "Dataset", **fields} for number in range(count)]


def _edges(count: int) -> list[dict[str, str]]:
    return [{"from": f"x:a{number}", "to": f"x:b{number}"} for number in range(count)]


def _fans(count: int, field: str, side: str) -> list[dict[str, Any]]:
    ends = [f"x:b{number}" for number in range(min(count, 1000))]
    return _assets(count // len(ends), **{field: {side: ends}})


def _sync(**lists: object) -> bytes:
    return _json({"workspace": "large", **lists})


def _tags(count: int) -> list[dict[str, Any]]:
    return _assets(max(count // 1000, 1), tags=[f"{number:x}" for number in range(1000)])


_REGISTER, _SYNC = "/registrations", "/assets/sync?dryRun=true"
KINDS: dict[str, tuple[str, Callable[[int], bytes], int]] = {
    "empty objects": (_REGISTER, lambda count: _registration(assets=[{}] * count), 4_000_000),
    "faulty tags": (_REGISTER, lambda count: _registration(assets=_assets(1, tags=[1] * count)), 20_000_000),
    "short tags": (_REGISTER, lambda count: _registration(assets=_tags(count)), 10_000_000),
    "bare assets": (_REGISTER, lambda count: _registration(assets=_assets(count)), 500_000),
    "bare edges": (_REGISTER, lambda count: _registration(edges=_edges(count)), 500_000),
    "bare columns": (_REGISTER, lambda count: _registration(assets=_tables(count, 100)), 2_000_000),
    "columns of one asset": (_REGISTER, lambda count: _registration(assets=_tables(count, count)), 1_000_000),
    "characters, one not ASCII": (
        _REGISTER,
        lambda count: _registration(assets=_assets(count // 50_000, description="\U0001f600" + "word " * 10_000)),
        66_000_000,
    ),
    "checked columns": (
        "/checks",
        lambda count: _json({"replaces": "heavy", "declaration": {"assets": _tables(count, 100)}}),
        2_000_000,
    ),
    "synced assets": (_SYNC, lambda count: _sync(assets=_assets(count)), 100_000),
    "synced lineages": (_SYNC, lambda count: _sync(lineages=_edges(count)), 500_000),
    "synced neighbours": (_SYNC, lambda count: _sync(assets=_fans(count, "lineages", "to")), 500_000),
    "synced columns": (_SYNC, lambda count: _sync(assets=_tables(count, 100)), 2_000_000),
    "planned manifests": ("/plan", lambda count: _plan(_assets(count)), 100_000),
    "planned columns": ("/plan", lambda count: _plan(_tables(count, 100)), 1_000_000),
    "planned edges": ("/plan", lambda count: _plan(_fans(count, "lineage", "upstream")), 500_000),
}
"""By name: the route, what makes a body of so many items, and a number to start from."""
