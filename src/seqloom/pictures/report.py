"""The training report. Its curves are plain SVG, so that writing it needs no plotting library and no time."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from seqloom.pictures.canvas import ACCENT, FAINT
from seqloom.pictures.page import page, text_table

Record = Mapping[str, Any]


def _curve(name: str, steps: Sequence[int], values: Sequence[float], kept: int) -> str:
    """The point at step `kept` is filled. Pointing at one shows its value."""
    low, high = min(values), max(values)
    points = [
        (55 + 235 * s / steps[-1], 150 - 120 * (v - low) / (high - low or 1))
        for s, v in zip(steps, values, strict=True)
    ]
    labels = [(55, 14, "start", name), (48, 154, "end", f"{low:.4g}"), (55, 172, "start", "0")]
    labels += [(290, 172, "end", f"step {steps[-1]:,}"), *[(48, 34, "end", f"{high:.4g}")] * (high > low)]
    dots = (
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" stroke="{ACCENT}" fill="{ACCENT if step == kept else "white"}">'
        f"<title>step {step:,}: {value:.4g}</title></circle>"
        for (x, y), step, value in zip(points, steps, values, strict=True)
    )
    return (
        f'<svg width="310" height="185" role="img" aria-label="{escape(name)}" font-size="12" fill="currentColor">'
        f'<path d="M55 24V157H295" fill="none" stroke="{FAINT}"/>'
        f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" stroke="{ACCENT}"/>'
        + "".join(f'<text x="{x}" y="{y}" text-anchor="{side}">{escape(text)}</text>' for x, y, side, text in labels)
        + f"{''.join(dots)}</svg>"
    )


def _kept(log: Sequence[Record]) -> Record:
    return next(record for record in reversed(log) if record["best"])


def curves(log: Sequence[Record]) -> str:
    names = [name for name in log[0]["dev"] if all(name in record["dev"] for record in log)]
    series = {f"dev {name}": [record["dev"][name] for record in log] for name in names}
    series["training loss"], steps = [record["loss"] for record in log], [record["step"] for record in log]
    return "".join(_curve(name, steps, values, _kept(log)["step"]) for name, values in series.items())


def result(log: Sequence[Record]) -> str:
    if not log:
        return "Not validated yet"
    scores = ", ".join(f"{name} {value:.2f}" for name, value in _kept(log)["dev"].items())
    return f"Dev {scores}, at step {_kept(log)['step']:,}"


def report(
    recipe: str, data: Mapping[str, str], settings: Mapping[str, Any], log: Sequence[Record], worst: Sequence[Record]
) -> str:
    facts, sections = {"Recipe": recipe, "The saved model": result(log)}, {}
    if log:
        last = log[-1]
        facts["Training"] = (
            f"{last['progress']:.0%} done: {last['step']:,} steps, {last['epoch']:.1f} epochs, {last['seconds']:,.0f} s"
        )
        sections["Curves"] = curves(log)
    sections["Data"] = text_table([], data.items())
    if worst:
        written = worst[0]["output"] is not None
        head = ["Line", "Source", "Reference", "Output"][: 3 + written]
        rows = ([e["line"], " | ".join(e["source"]), e["reference"], e["output"]][: len(head)] for e in worst)
        sections["Worst dev examples" if written else "Least likely dev examples"] = text_table(head, rows)
    sections["Settings"] = text_table([], settings.items())
    return page(facts, sections)
