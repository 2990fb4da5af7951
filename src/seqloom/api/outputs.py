"""Scoring any system's output. It needs no model, and does not import torch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seqloom.data.lines import read_aligned
from seqloom.errors import SeqloomError
from seqloom.metrics.text import check_names, report


def evaluate_outputs(
    outputs: str | os.PathLike[str],
    *references: str | os.PathLike[str],
    metrics: Sequence[str] = (),
    encoding: str | None = None,
) -> dict[str, Any]:
    """Score a file of outputs against line-aligned files of references, as `Model.evaluate` reports it.

    A blank output counts as wrong. A blank line in one of several reference files is no reference.
    """
    if not references:
        raise SeqloomError(f"Name at least one file of references to compare {outputs} with.")
    names = check_names(metrics)
    written, *wanted = read_aligned([Path(path) for path in (outputs, *references)], encoding)
    groups = [[text for text in group if text.strip()] for group in zip(*wanted, strict=True)]
    rows = [(text, group or [""]) for text, group in zip(written, groups, strict=True) if group or text.strip()]
    if not any(groups):
        raise SeqloomError(f"{references[0]} is empty. It needs one reference for each line of {outputs}.")
    return report([text for text, _ in rows], [group for _, group in rows], names)
