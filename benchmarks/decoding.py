"""Decoding speed on one core: Multi30k test, raw text in and raw text out.

python benchmarks/decoding.py [MODEL]

Without MODEL it uses the Transformer of width 128 that peers.py decodes with, and trains that if it is missing.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import RUNS, data_folder, machine, measure, print_table, seqloom, verdict
from versus.decoding import transformer

TARGET_SPEED, TARGET_BLEU_LOSS = 1000, 0.3
REPEATS = 3


def time_library(folder: Path, data: Path) -> None:
    """Print (precision, beam, sentences/s batched, sentences/s one at a time, BLEU) for each kind of search."""
    from seqloom import load

    sentences = (data / "test.de").read_text(encoding="utf-8").splitlines()
    models = {name: load(folder, precision=name, threads=1, device="cpu") for name in ("int8", "float32")}
    with tempfile.TemporaryDirectory() as exported:
        models["float32"].export(exported, format="onnx")
        models["ONNX, float32"] = load(exported, threads=1)
    for precision, model in models.items():
        for beam in (5, 1):
            predict = partial(model.predict, beam=beam)
            bleu = model.evaluate([data / "test.de", data / "test.en"], metrics=["bleu"], beam=beam)["bleu"]
            speeds = []
            for batches in ([sentences], [[sentence] for sentence in sentences[:100]]):
                times = []
                for _ in range(REPEATS):
                    started = time.perf_counter()
                    count = sum(len(predict(batch)) for batch in batches)
                    times.append(time.perf_counter() - started)
                speeds.append(count / statistics.median(times))
            print(json.dumps([precision, beam, *speeds, bleu]))


def time_commands(folder: Path, data: Path) -> list[list[str]]:
    one, many = RUNS / "one.de", RUNS / "many.de"
    one.write_text("Ein Hund rennt.\n", encoding="utf-8")
    commands = {
        "`python -c 'import torch'`": partial(measure, sys.executable, "-c", "import os, torch; os._exit(0)"),
        "`seqloom --help`": partial(seqloom, "--help"),
        "`seqloom predict`, one line": partial(seqloom, "predict", folder, one),
    }
    rows = []
    for name, command in commands.items():
        runs = [command() for _ in range(REPEATS)]
        rows.append([name, f"{statistics.median(run.seconds for run in runs):.2f}", f"{runs[0].megabytes:.0f}"])
    for copies in (1, 4):
        many.write_bytes((data / "train.de").read_bytes() * copies)
        run = seqloom("predict", folder, many)
        name = f"`seqloom predict`, {len(run.output.splitlines()):,} lines, all cores"
        rows.append([name, f"{run.seconds:.1f}", f"{run.megabytes:.0f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--library", action="store_true", help="only time the library, and print JSON")
    options, data = parser.parse_args(), data_folder() / "multi30k"
    folder = options.model or transformer(128)
    if options.library:
        time_library(folder, data)
        return
    RUNS.mkdir(exist_ok=True)
    rows = [json.loads(line) for line in measure(sys.executable, __file__, folder, "--library").output.splitlines()]
    settings = json.loads((folder / "model.json").read_text(encoding="utf-8"))["settings"]
    print(f"{machine()}.\nWidth {settings['width']}, {settings['encoder_layers']}+{settings['decoder_layers']} layers.")
    print_table(
        ["Precision", "Beam", "Sentences/s, batched", "One at a time", "BLEU"],
        [[precision, beam, f"{many:,.0f}", f"{one:,.0f}", f"{bleu:.2f}"] for precision, beam, many, one, bleu in rows],
    )
    met = rows[0][2] >= TARGET_SPEED and rows[2][4] - rows[0][4] <= TARGET_BLEU_LOSS
    verdict(f"\n{TARGET_SPEED:,} sentences/s at beam 5 within {TARGET_BLEU_LOSS} BLEU", met)
    print_table(["Command", "Seconds", "Peak MB"], time_commands(folder, data))


if __name__ == "__main__":
    main()
