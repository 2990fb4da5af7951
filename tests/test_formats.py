"""Models saved by earlier versions still open, with the same predictions."""

import json
from pathlib import Path

import pytest
from cases import CASES

import seqloom
from seqloom.storage.folder import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"


def test_every_format_has_fixtures():
    assert {path.parent.name for path in FIXTURES.glob("*/*.json")} == {f"format-{n + 1}" for n in range(FORMAT)}


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("int8", 0.3)])
def test_a_saved_model_gives_the_same_predictions(path, precision, tolerance):
    expected = json.loads(path.read_text())
    model = seqloom.load(path.with_suffix(""), precision=precision, device="cpu")
    predictions = model.predict([row["input"] for row in expected])
    assert [p.output for p in predictions] == [row["output"] for row in expected]
    assert [p.score for p in predictions] == pytest.approx([row["score"] for row in expected], abs=tolerance)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.scores")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_gives_the_same_scores(path):
    """These had two steps on the made-up examples of the recipe's first case."""
    rows = next(case for case in CASES if case.recipe.name == path.stem).rows(3)
    scores = seqloom.load(path.with_suffix(""), precision="float32", device="cpu").score(rows)
    assert [each.score for each in scores] == pytest.approx(json.loads(path.read_text()), rel=2e-3)
