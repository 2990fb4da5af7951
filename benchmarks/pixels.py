"""`pixel-grid` against `pixel-rnn` on binarised MNIST.

python benchmarks/pixels.py

Each pixel is drawn once, as ink with the chance of its grey value. Each model has 4 minutes on one core.
"""

import gzip
from pathlib import Path

import numpy as np
from harness import RUNS, data_folder, machine, print_table, records, scores, train_each, verdict

SYSTEMS = {"pixel-grid": (), "pixel-rnn": ()}


def binarised(split: str, seed: int) -> Path:
    name = f"{split}-images-idx3-ubyte"
    content, path = gzip.decompress((data_folder() / f"digits/{name}.gz").read_bytes()), RUNS / "pixels" / name
    greys = np.frombuffer(content, np.uint8, offset=16)
    ink = np.random.default_rng(seed).integers(255, size=len(greys), dtype=np.uint8) < greys
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content[:16] + (ink * np.uint8(255)).tobytes())
    return path


def main() -> None:
    models, test = train_each(RUNS / "pixels", SYSTEMS, binarised("train", 0), "--minutes", 4), binarised("t10k", 1)
    nats = [scores(model, test)["nll"] for model in models]
    print(f"{machine()}.")
    epochs = (records(model / "log.jsonl")[-1]["epoch"] for model in models)
    rows = [[name, f"{value:.1f}", f"{epoch:.1f}"] for name, value, epoch in zip(SYSTEMS, nats, epochs, strict=True)]
    print_table(["Recipe", "Nats a picture", "Epochs"], rows)
    verdict("\npixel-grid at 88 nats or lower, and ahead of pixel-rnn", nats[0] <= 88 and nats[0] < nats[1])


if __name__ == "__main__":
    main()
