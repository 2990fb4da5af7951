"""Entities and relations from text: WebNLG the other way round, with a model that copies.

python examples/relations.py webnlg-folder model [MINUTES]

The folder has {train,dev,test}.jsonl, whose `source` is triples as "<s> subject <p> predicate <o> object", and whose
`target` is a text that states them.
"""

import json
import sys
from pathlib import Path

import seqloom


def triples(text: str) -> set[str]:
    return {" ".join(triple.split()) for triple in text.split("<s>") if triple.strip()}


def triple_f1(outputs: list[str], references: list[str]) -> float:
    """A triple counts only if all three of its parts are exact."""
    pairs = [(triples(output), triples(reference)) for output, reference in zip(outputs, references, strict=True)]
    return 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def main(folder: str, out: str, minutes: str = "3") -> None:
    train, dev, test = (Path(folder, f"{split}.jsonl") for split in ("train", "dev", "test"))
    splits = [
        [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] for path in (train, dev, test)
    ]
    pairs = [[(row["target"], row["source"]) for row in rows] for rows in splits]
    model = seqloom.train(pairs[0], out, dev=pairs[1], recipe="pointer", minutes=float(minutes))
    for seen in (True, False):
        rows = [row for row in splits[2] if row["seen"] == seen]
        outputs = [prediction.output for prediction in model.predict([row["target"] for row in rows])]
        score = triple_f1(outputs, [row["source"] for row in rows])
        print(f"Triple F1, categories {'seen' if seen else 'unseen'} in training: {score:.1f}")
    explanation = model.explain("Alan Bean was born in Wheeler , Texas .")
    explanation.save(picture := Path(f"{out}-self-attention.png"), encoder=True)
    print(f"{explanation.output}\nThe encoder's self-attention is in {picture}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
