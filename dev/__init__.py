"""Real servers on one machine, for the demo and the tests. Nothing here is part of the package."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"
