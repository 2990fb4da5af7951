"""Models and predictions, as a notebook shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from seqloom.pictures.page import Markup, text_table
from seqloom.pictures.report import Record, curves, result

MOST_ROWS = 50


def model_card(facts: Mapping[str, str], log: Sequence[Record]) -> str:
    return text_table([], [*facts.items(), *([("Result", result(log))] if log else [])]) + (curves(log) if log else "")


def _remarks(p: Any) -> str:
    remarks = [p.error or "unfinished" * (not p.finished), "from the lexicon" * p.looked_up]
    remarks += [f"{name}: {', '.join(getattr(p, name))}" for name in ("unknown", "unplaced") if getattr(p, name)]
    return "; ".join(filter(None, remarks))


def predictions_table(predictions: Sequence[Any]) -> str:
    rows = [
        [
            number if not rank else "",
            Markup(p.media._repr_html_()) if p.media else p.output,
            "" if p.confidence is None else f"{p.confidence:.0%}",
            "" if p.score is None else f"{p.score:.2f}",
            _remarks(p if rank else first),
        ]
        for number, first in enumerate(predictions[:MOST_ROWS])
        for rank, p in enumerate((first.nbest or first.samples or [first])[:MOST_ROWS])
    ]
    more = f"<p>And {len(predictions) - MOST_ROWS:,} more.</p>" * (len(predictions) > MOST_ROWS)
    return text_table(["", "Output", "Confidence", "Score", ""], rows) + more
