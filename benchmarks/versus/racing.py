"""Seconds to a score on Multi30k, German to English, for the whole command on one core.

Each point is a run of its own, whose rate is annealed to its end, and is scored on the test set at beam 5.
"""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path

from harness import multi30k, multi30k_flags, print_table

from versus import pieces
from versus.arena import HOME, Arena, Curve, kept
from versus.translators import Eole, Joey, Plan

GOALS = (32, 36)
MINUTES = (0.2, 0.3, 0.45, 0.65, 1)
SHORT = Plan(batch=1024, rate=0.002)  # the best of those tried on the dev set
PLANS = {
    Eole: [*(SHORT._replace(steps=steps) for steps in (1200, 1600)), SHORT._replace(steps=4000, rate=0.0015)],
    Joey: [SHORT._replace(steps=1200)],
}
NAMES = {Eole: "Eole", Joey: "Joey NMT"}


def peer_point(kind: type[Eole] | type[Joey], arena: Arena, plan: Plan) -> tuple[float, float]:
    def measure() -> tuple[float, float]:
        peer = kind(plan, arena)
        return peer.train().seconds, pieces.bleu(peer.translate("test")[0], "test")

    return kept(f"{kind.__name__} {plan} {arena}", measure)


def time_to(goal: float, curve: Curve) -> float | None:
    """Between the two runs around the goal, on a logarithmic scale of time. None if no run reached it."""
    if curve[0][1] >= goal:
        return curve[0][0]
    for (early, low), (late, high) in pairwise(curve):
        if high >= goal:
            return early * (late / early) ** ((goal - low) / (high - low))
    return None


def draw(curves: dict[str, Curve], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), "o-", label=name)
    ticks = [10, 20, 30, 60, 120, 300, 600]
    axes.set(xscale="log", xlabel="Seconds for the whole command, on one core", ylabel="BLEU, Multi30k de-en")
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main(arenas: list[Arena]) -> None:
    arena = arenas[0]._replace(cores=1)
    curves = {"seqloom": arena.curve(multi30k_flags(), MINUTES, multi30k("test"), "bleu")}
    curves |= {NAMES[kind]: [*map(partial(peer_point, kind, arena), plans)] for kind, plans in PLANS.items()}
    draw(curves, HOME / "race.png")
    rows, own = [], [time_to(goal, curves["seqloom"]) or math.inf for goal in GOALS]
    for name, curve in curves.items():
        cells = []
        for goal, ours in zip(GOALS, own, strict=True):
            seconds = time_to(goal, curve)
            least = seconds or curve[-1][0]
            cells.append(f"{'' if seconds else 'over '}{least:.0f}" + f" ({least / ours:.1f}x)" * (name != "seqloom"))
        rows.append([name, *cells, ", ".join(f"{seconds:.0f}: {bleu:.1f}" for seconds, bleu in curve)])
    print_table(["System", *(f"Seconds to {goal} BLEU" for goal in GOALS), "Runs, seconds: BLEU"], rows)
