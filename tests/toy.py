"""Made-up data and small helpers that the tests share."""

import random
import string
import subprocess
import sys

import numpy as np
import torch

from seqloom.api.train import parse_settings
from seqloom.codecs.codec import Codec
from seqloom.codecs.tokenizers import Characters
from seqloom.codecs.vocabulary import END, FIRST_PIECE, Vocabulary
from seqloom.data.batches import Pairs, Sequences
from seqloom.data.limits import Limits
from seqloom.recipes import RECIPES
from seqloom.recipes.defaults import Workload, choose_settings
from seqloom.training.budget import Budget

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


def build(recipe="transformer", pairs=None, pieces=20, codec=None, **given):
    """A tiny untrained network on `pieces` tokens, with its settings and its objective."""
    recipe, codec = RECIPES[recipe], codec or letters(pieces)
    given = TINY | {"dropout": 0} | parse_settings(recipe, given)
    given = recipe.adapt(recipe.parse(given), pairs or random_pairs([3], [9]), codec) | given
    settings = choose_settings(recipe, given, Workload(99, 99, 25, 1e9), Budget(steps=9))
    network, generator = recipe.build(settings, codec), torch.Generator().manual_seed(0)
    for weight in network.weights().values():  # so that no branch is too faint to notice
        weight += 0.1 * torch.randn(weight.shape, generator=generator)
    return network, settings, settings.make_objective(codec, Limits(99, 1, 3), [])


def letters(count):
    return Codec([Characters(), Characters()], Vocabulary(string.ascii_lowercase[:count], []), "NFC")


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
