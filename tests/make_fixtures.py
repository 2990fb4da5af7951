"""Write the fixtures of the current model format: python tests/make_fixtures.py

Run it once, when a format is new. Fixtures that exist are never made again: their age is their point.
"""

import json
from pathlib import Path

from toy import reversal, sentences

import seqloom
from seqloom.storage.folder import FORMAT

SIZE = {"width": 32, "encoder_layers": 1, "decoder_layers": 1, "dropout": 0, "batch_tokens": 512, "validations": 1}
TAGGED = [
    (word, "W;REV" if i % 2 else "W;SAME", back if i % 2 else back[::-1])
    for i, (word, back) in enumerate(reversal(400))
]
MODELS = {
    "transformer": (sentences(400), {"settings": SIZE | {"feed_forward": 32}}),
    "attention-rnn": (TAGGED, {"settings": SIZE, "source": [1, 2], "target": 3}),
    "seq2seq": ([pair for pair in reversal(900) if len(pair[0]) < 4], {"settings": SIZE | {"cell": "gru"}}),
    "gnmt": (reversal(400), {"settings": SIZE | {"attention": "location"}}),
    "pointer": (reversal(400), {"settings": SIZE | {"feed_forward": 32, "coverage": 0.1}}),
    "nat": (reversal(400), {"settings": SIZE | {"feed_forward": 32}}),
}

for recipe, (rows, options) in MODELS.items():
    folder = Path(__file__).parent / "fixtures" / f"format-{FORMAT}" / recipe
    if not folder.exists():
        seqloom.train(rows[8:], folder, recipe=recipe, steps=500, **options)
        for path in [folder / "checkpoint.safetensors", *folder.glob(".*")]:
            path.unlink()
        inputs = ["\t".join(row[:-1]) for row in rows[:8]]
        predictions = seqloom.load(folder, precision="float32").predict(inputs)
        expected = [
            {"input": i, "output": p.output, "score": p.score} for i, p in zip(inputs, predictions, strict=True)
        ]
        folder.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
