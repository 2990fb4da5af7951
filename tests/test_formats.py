"""Models saved by earlier versions still open, with the same predictions."""

import json
from pathlib import Path

import pytest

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
