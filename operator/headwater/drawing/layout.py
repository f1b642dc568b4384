"""Graph layout: a position for each card of a scene, and a curve for each arrow.

Graphviz does the work. It is given only sizes, never users' text, so it needs no font.
"""

import functools
import itertools
import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from headwater.drawing.scene import CARD_WIDTH, Arrow, Card, Scene
from headwater.model.base import unique
from headwater.model.errors import InvalidInputError, UnavailableError

MAX_NODES = 500
MAX_EDGES = 1000
MAX_SECONDS = 10

_HOW_TO_NARROW = "Narrow it to one asset, one direction or a smaller depth, or export it as JSON, DOT or GML."
_PROCESSES = threading.BoundedSemaphore(2)
_POINTS_PER_INCH = 72
_RANK_GAP = 84
_MARGIN = 32
_ARROWHEAD_LENGTH = 7
_PLUS_RADIUS = 9
_SAMPLES_PER_CURVE = 12

Point = tuple[float, float]


class TooLargeError(InvalidInputError):
    """The graph is past what can be laid out. The message says what to narrow."""


def too_many(limit: int, things: str) -> TooLargeError:
    return TooLargeError(f"The graph has more than {limit:,} {things}, the most that a drawing holds. {_HOW_TO_NARROW}")


@dataclass(frozen=True)
class PlacedArrow:
    arrow: Arrow
    tail: int
    head: int
    """Indexes into the scene's cards."""
    points: list[Point]

    @property
    def curve(self) -> str:
        start, *rest = (f"{x:.1f} {y:.1f}" for x, y in self.points)
        return f"M{start}C{' '.join(rest)}"


@dataclass(frozen=True)
class Picture:
    cards: list[tuple[int, Card, Point]]
    """Each card with its index in the scene and its top left corner, in reading order."""
    arrows: list[PlacedArrow]
    left: float
    top: float
    width: float
    height: float


def place(scene: Scene) -> Picture:
    cards = scene.cards
    index = {card.key: position for position, card in enumerate(cards)}
    # The arrows between two cards share a route, so that lighting many columns makes no more work for Graphviz.
    pairs = unique((index[arrow.from_], index[arrow.to]) for arrow in scene.arrows)
    centres, splines = lay_out([(CARD_WIDTH, card.height) for card in cards], pairs)
    routes = dict(zip(pairs, splines, strict=True))
    corners = [(x - CARD_WIDTH / 2, y - card.height / 2) for card, (x, y) in zip(cards, centres, strict=True)]

    arrows = []
    for arrow in scene.arrows:
        tail, head = index[arrow.from_], index[arrow.to]
        gap = _ARROWHEAD_LENGTH + _PLUS_RADIUS * ("upstream" in cards[head].more and arrow.to_row is None)
        start = (corners[tail][0] + CARD_WIDTH, corners[tail][1] + cards[tail].row_offset(arrow.from_row))
        end = (corners[head][0] - gap, corners[head][1] + cards[head].row_offset(arrow.to_row))
        arrows.append(PlacedArrow(arrow, tail, head, _curve(start, end, routes[tail, head])))

    points = [*corners, *(point for arrow in arrows for point in arrow.points)]
    points += ((x + CARD_WIDTH, y + card.height) for card, (x, y) in zip(cards, corners, strict=True))
    xs, ys = zip(*points or [(0.0, 0.0)], strict=True)
    return Picture(
        cards=sorted(zip(range(len(cards)), cards, corners, strict=True), key=lambda placed: placed[2]),
        arrows=sorted(arrows, key=lambda placed: "lit" in placed.arrow.classes),
        left=min(xs) - _MARGIN,
        top=min(ys) - _MARGIN,
        width=max(xs) - min(xs) + 2 * _MARGIN,
        height=max(ys) - min(ys) + 2 * _MARGIN,
    )


def lay_out(sizes: Sequence[Point], edges: Sequence[tuple[int, int]]) -> tuple[list[Point], list[list[Point]]]:
    """Lays boxes out from left to right, with y growing downwards. An edge is two indexes into `sizes`.

    Returns each box's centre and each edge's route, if found: its start, then three points for each cubic curve.
    """
    if len(sizes) > MAX_NODES:
        raise too_many(MAX_NODES, "nodes")
    if len(edges) > MAX_EDGES:
        raise too_many(MAX_EDGES, "edges")
    effort = "" if len(edges) <= 200 else "nslimit=2 nslimit1=2 mclimit=0.3"
    lines = [
        f"digraph {{ graph [rankdir=LR ranksep={_RANK_GAP / _POINTS_PER_INCH:.4f} nodesep=0.3 {effort}]",
        'node [shape=box fixedsize=true label=""] edge [dir=none tailport=e headport=w]',
        *(
            f"n{index} [width={width / _POINTS_PER_INCH:.4f} height={height / _POINTS_PER_INCH:.4f}]"
            for index, (width, height) in enumerate(sizes)
        ),
        *(f"n{tail} -> n{head} [id=e{index}]" for index, (tail, head) in enumerate(edges)),
        "}",
    ]
    positions = _run_graphviz("\n".join(lines))
    centres = [_point(positions[f"n{index}"]) for index in range(len(sizes))]
    splines = [[_point(point) for point in (positions[f"e{index}"] or "").split()] for index in range(len(edges))]
    return centres, splines


@functools.lru_cache(maxsize=64)
def _run_graphviz(dot: str) -> dict[str, str]:
    """Runs in a subprocess, since Graphviz is not thread-safe, holds the GIL and cannot be interrupted."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("graphviz_process.py"))]
    if not _PROCESSES.acquire(timeout=MAX_SECONDS):
        raise UnavailableError("The server is busy drawing other graphs. Try again.")
    try:
        done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=MAX_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise TooLargeError(f"The graph is too tangled to lay out in {MAX_SECONDS} seconds. {_HOW_TO_NARROW}") from None
    finally:
        _PROCESSES.release()
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TooLargeError(f"Graphviz could not lay out the graph ({last_line or done.returncode}). {_HOW_TO_NARROW}")
    positions: dict[str, str] = json.loads(done.stdout)
    return positions


def _point(text: str) -> Point:
    x, y = text.split(",")
    return float(x), -float(y)


def _curve(start: Point, end: Point, route: list[Point]) -> list[Point]:
    """Leaves and arrives level, and passes each rank in between at the height of Graphviz's route."""
    if route and end[0] <= start[0]:
        leaving = (max(route[1][0], start[0] + _RANK_GAP / 3), start[1])
        arriving = (min(route[-2][0], end[0] - _RANK_GAP / 3), end[1])
        return [start, leaving, *route[2:-2], arriving, end]

    stops, samples = [start], _sample_curve(route)
    left = start[0] + _RANK_GAP
    while samples and left + CARD_WIDTH < end[0]:
        height = min(samples, key=lambda point: abs(point[0] - left - CARD_WIDTH / 2))[1]
        stops += [(left, height), (left + CARD_WIDTH, height)]
        left += CARD_WIDTH + _RANK_GAP
    points = [start]
    for before, after in itertools.pairwise([*stops, end]):
        middle = (before[0] + after[0]) / 2
        points += [(middle, before[1]), (middle, after[1]), after]
    return points


def _sample_curve(route: list[Point]) -> list[Point]:
    """Points on a chain of cubic Bézier curves."""
    shares = [step / _SAMPLES_PER_CURVE for step in range(_SAMPLES_PER_CURVE + 1)]
    weights = [((1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3) for t in shares]
    return [
        (
            sum(w * x for w, (x, _) in zip(weight, curve, strict=True)),
            sum(w * y for w, (_, y) in zip(weight, curve, strict=True)),
        )
        for curve in (route[first : first + 4] for first in range(0, len(route) - 1, 3))
        for weight in weights
    ]
