"""Attention that is told where to look, on French pronunciation.

python benchmarks/alignment.py

Models train on words of up to 8 letters. Where a phoneme is written like its letter, as the p and l of "plage"
are, the right place to look is known. The alignment has formed when, on dev words, four in five of those phonemes
have their attention peak within one letter of it. The table gives the shortest run after which it has, and the
share of wrong test words after a full run.
"""

import tempfile
from pathlib import Path

from harness import RUNS, data_folder, machine, print_table, train_each
from rapidfuzz.distance import Levenshtein

import seqloom

LONGEST, FULL_RUN = 8, 1000
RUN_LENGTHS = (5, 10, 15, 20, 30, 40, 60, 80, 120, 160, 240, 320)
SHARED = "attention-rnn match=additive width=64 batch_tokens=1024 dropout=0.15"
SYSTEMS = {
    "global": "",
    "guided": " guided_attention=10",
    "location-aware": " attention=location",
    "monotonic": " attention=monotonic",
}


def read(split: str, shortest: int, longest: int) -> list[list[str]]:
    rows = (line.split("\t") for line in (data_folder() / f"g2p/fre/{split}.tsv").read_text("utf-8").splitlines())
    return [row for row in rows if shortest <= len(row[0]) <= longest]


def aligned_share(model: seqloom.Model, rows: list[list[str]]) -> float:
    hits = []
    for word, phonemes in rows:
        peaks = model.explain(word, target=phonemes).attention.argmax(1)
        for block in Levenshtein.opcodes(list(word), phonemes.split()).as_matching_blocks():
            hits += [abs(peaks[block.b + i] - (block.a + i)) <= 1 for i in range(block.size)]
    return sum(hits) / len(hits)


def steps_to_align(system: str, train: Path, dev: list[list[str]]) -> str:
    recipe, *assignments = system.split()
    settings = dict(assignment.split("=") for assignment in assignments) | {"validations": 1}
    for steps in RUN_LENGTHS:
        with tempfile.TemporaryDirectory() as folder:
            options = {"recipe": recipe, "steps": steps, "settings": settings, "threads": 1, "quiet": True}
            if aligned_share(seqloom.train(train, folder, dev=dev, **options), dev) >= 0.8:
                return str(steps)
    return f"over {RUN_LENGTHS[-1]}"


def main() -> None:
    folder = RUNS / "alignment"
    folder.mkdir(parents=True, exist_ok=True)
    train, dev = folder / "train.tsv", folder / "dev.tsv"
    for path in (train, dev):
        path.write_text("".join("\t".join(row) + "\n" for row in read(path.stem, 1, LONGEST)), "utf-8")
    systems = [SHARED + settings for settings in SYSTEMS.values()]
    models = train_each(folder, dict.fromkeys(systems, ()), train, "--dev", dev, "--steps", FULL_RUN)
    tests = {"up to 8": read("test", 1, LONGEST), "9 to 11": read("test", 9, 11), "12 or more": read("test", 12, 99)}
    rows, watched = [], read("dev", 6, LONGEST)[::2]
    for name, system, path in zip(SYSTEMS, systems, models, strict=True):
        wrong = (100 - seqloom.load(path).evaluate(test)["exact_match"] for test in tests.values())
        rows.append([name, steps_to_align(system, train, watched), *(f"{share:.1f}" for share in wrong)])
    print(f"{machine()}.")
    print_table(
        ["Attention", "Steps to align", *(f"{name} letters ({len(t)} words)" for name, t in tests.items())], rows
    )


if __name__ == "__main__":
    main()
