"""`headwater --help`, and `validate` of a repository of manifests, as whole processes."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import yaml

from dev.bench.figures import RUNS, Figure
from dev.bench.whole_process import headwater, measure

MANIFESTS = 1_000
COLUMNS = 20
_TYPES = ("bigint", "text", "numeric(12,2)", "timestamptz", "boolean")


def run(folder: Path) -> Iterator[Figure]:
    yield Figure("headwater --help", _seconds("--help", expected="Commands:"), "s", at_most=0.4)
    for number in range(MANIFESTS):
        file = folder / f"team-{number // 50}/table-{number}.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(yaml.dump(_data_asset(number), Dumper=yaml.CSafeDumper, sort_keys=False))
    taken = _seconds("validate", f"--filename={folder}", expected=f"{MANIFESTS} valid manifests.")
    yield Figure(f"validate, {MANIFESTS:,} DataAssets of {COLUMNS} columns", taken, "s", at_most=2)


def _seconds(*arguments: str, expected: str) -> float:
    runs = [measure(headwater(), *arguments) for _ in range(RUNS)]
    if not all(expected in measured.output.replace(",", "") for measured in runs):
        raise RuntimeError(f"headwater {arguments[0]} did not print {expected!r}")
    return median(measured.seconds for measured in runs)


def _data_asset(number: int) -> dict[str, object]:
    columns = [
        {
            "name": f"column_{position}",
            "type": _TYPES[position % len(_TYPES)],
            "nullable": position % 3 > 0,
            "description": f"What table {number} keeps in its column {position}.",
            **({"tags": ["pii"]} if position % 10 == 1 else {}),
        }
        for position in range(COLUMNS)
    ]
    return {
        "apiVersion": "headwater.dev/v1alpha1",
        "kind": "DataAsset",
        "metadata": {"name": f"table-{number}", "namespace": f"team-{number // 50}"},
        "spec": {
            "workspace": "shop",
            "uri": f"postgres://db.acme.io:5432/shop.public.table_{number}",
            "description": f"One row for each event of kind {number}.",
            "owners": ["shop@acme.io"],
            "tags": ["tier-1"],
            "schema": {"columns": columns, "primaryKey": ["column_0"]},
            "lineage": {"upstream": [f"kafka://broker:9092/events-{number}"]},
        },
    }
