"""Made-up data and small helpers that the tests share."""

import random
import subprocess
import sys

import numpy as np
import torch

from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.data.batches import Pairs, Sequences

TINY = {"width": 32, "encoder_layers": 1, "decoder_layers": 2, "dropout": 0.1, "batch_tokens": 256}
CPU = torch.device("cpu")
COMMAND = [sys.executable, "-m", "seqloom"]


def reversal(count, seed=0):
    """Distinct words, each with its letters reversed, in capitals and spaced like phonemes."""
    rng, words = random.Random(seed), {}
    while len(words) < count:
        words["".join(rng.choices("abcdefgh", k=rng.randint(2, 6)))] = None
    return [(word, " ".join(word[::-1].upper())) for word in words]


def sentences(count, seed=0):
    """Sentences of made-up words, translated word by word."""
    rng = random.Random(1)
    words = ["".join(rng.choices("aeiklmnostu", k=rng.randint(3, 7))) for _ in range(60)]
    rng.seed(seed)
    drawn = [rng.choices(range(30), k=rng.randint(6, 9)) for _ in range(count)]
    return [tuple(" ".join(words[i + shift] for i in picks) + "." for shift in (0, 30)) for picks in drawn]


def write_rows(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def random_pairs(source_lengths, target_lengths, pieces=20, seed=0):
    rng = np.random.default_rng(seed)
    sides = source_lengths, target_lengths
    return Pairs(
        *(Sequences.of([*rng.integers(pieces, size=n - 1) + FIRST_PIECE, END] for n in side) for side in sides)
    )


def run(*arguments, stdin="", status=0, **options):
    """Run the command line as a user would."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin.encode(), capture_output=True, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def flags(settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def same_weights(first, second):
    assert first.keys() == second.keys()
    return all(torch.equal(first[name], second[name]) for name in first)
