"""`register python` on a made-up, fully annotated project of 100,000 lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from dev.bench.figures import RUNS, Figure
from dev.bench.whole_process import headwater, measure

LINES = 100_000

_TRACKING = """
from typing import Any

def track(payload: dict[str, Any]) -> None: ...

def emit(name: str, **fields: object) -> None:
    track({"_type": name, **fields})
"""
_IMPORTS = """
import dataclasses
import datetime
import decimal
import uuid

from shop.part_{earlier} import Order0 as Earlier
from shop.tracking import emit, track
"""
_SERVICE = """

@dataclasses.dataclass
class Order{n}:
    id: uuid.UUID
    total: decimal.Decimal
    lines: list[tuple[str, int]]
    note: str | None = None

    def weight(self) -> float:
        return sum(count * 1.5 for _, count in self.lines)


class Service{n}:
    def __init__(self, orders: dict[uuid.UUID, Order{n}]) -> None:
        self.orders = orders

    def by_note(self) -> dict[str, list[Order{n}]]:
        found: dict[str, list[Order{n}]] = {{}}
        for order in sorted(self.orders.values(), key=lambda order: order.total):
            found.setdefault(order.note or "", []).append(order)
        return found

    def pay(self, key: uuid.UUID, earlier: "Earlier") -> None:
        order = self.orders[key]
        payload: dict[str, object] = {{"_type": "paid_{part}_{n}", "id": order.id, "at": datetime.datetime.now()}}
        if order.note:
            payload["note"] = order.note
        track(payload | {{"weight": order.weight(), "before": earlier.total}})
        emit("counted_{part}_{n}", orders=len(self.by_note()))
"""
_SERVICES_IN_A_FILE = 10


def run(folder: Path) -> Iterator[Figure]:
    lines, services = _write_project(folder / "shop")
    catalogs = [f"--catalog=sqlite:///{folder}/{number}.db" for number in range(RUNS)]
    flags = (
        *(f"--project-root={folder}", "--repository=https://github.com/acme/shop", "--event-name-key=_type"),
        *("--emitter-file-path=shop/tracking.py", "--emitter-function=track", "--emitter-payload-parameter=payload"),
    )
    runs = [measure(headwater(), "register", "python", *flags, catalog) for catalog in catalogs]
    assets = json.loads(measure(headwater(), "export", "--format=json", catalogs[0]).output)["assets"]
    types = [column["type"] for asset in assets for column in asset["schema"]["columns"]]
    if (len(assets), len(types)) != (2 * services, 8 * services):
        raise RuntimeError(f"{services} services gave {len(assets)} events with {len(types)} fields")
    name = f"register python, {lines:,} lines with {len(assets):,} events, stored"
    yield Figure(name, median(measured.seconds for measured in runs), "s", at_most=60)
    yield Figure("  peak memory", median(measured.peak_megabytes for measured in runs), "MB", at_most=2000)
    yield Figure("  fields with a real type", 100 - 100 * types.count("unknown") / len(types), "%", at_least=90)


def _write_project(package: Path) -> tuple[int, int]:
    """Returns how many lines and services it has."""
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "tracking.py").write_text(_TRACKING)
    lines = part = 0
    while lines < LINES:
        services = (_SERVICE.format(part=part, n=number) for number in range(_SERVICES_IN_A_FILE))
        text = _IMPORTS.format(earlier=part // 2) + "".join(services)
        (package / f"part_{part}.py").write_text(text)
        lines, part = lines + text.count("\n"), part + 1
    return lines, part * _SERVICES_IN_A_FILE
