"""The cases of the property grid: every recipe and variant, with data of its kind."""

import string
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
import toy
import toy_media

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.images import Cells, Regions
from seqloom.codecs.media.pixels import Pixels
from seqloom.codecs.media.sound import Hearing, Voice
from seqloom.codecs.media.strokes import Pen, Trace
from seqloom.codecs.media.video import Film
from seqloom.codecs.tokenizers import Characters
from seqloom.codecs.vocabulary import END, SEPARATOR, Vocabulary
from seqloom.data.batches import Pairs, Sequences
from seqloom.recipes import RECIPES
from seqloom.recipes.recipe import Recipe

READ = {
    "image": Cells(down=2, across=2, channels=1),
    "video": Film(rate=10, down=8, across=16, channels=3),
    "audio": Hearing(rate=8000, bands=8),
    "strokes": Trace(unit=1),
}
WRITTEN = {
    "image": Pixels(down=2, across=4, channels=1, shades=4),
    "audio": Voice(rate=8000, bands=4),
    "strokes": Pen(unit=1),
}
FEATURES = Regions(backbone="none", checksum="", features=16, grid=2, count=9)


class Case(NamedTuple):
    recipe: Recipe
    variant: dict
    source: str
    pretrained: bool = False

    def __str__(self):
        settings = (f"{name}={value}" for name, value in self.variant.items())
        return "-".join([self.recipe.name, self.source, *["pretrained"] * self.pretrained, *settings])

    def needs(self, ability):
        if ability not in self.abilities:
            pytest.skip(f"{self.recipe.name} is not {ability}")

    @property
    def structure(self):
        return self.recipe.parse(self.variant).structure

    @property
    def abilities(self):
        return self.recipe.abilities - self.recipe.parse(self.variant).disabled

    @property
    def codec(self):
        reads, writes = FEATURES if self.pretrained else READ.get(self.source), WRITTEN.get(self.recipe.target)
        tokenizers = [Characters()] * (1 if reads or writes or self.source == "nothing" else 2)
        return Codec(tokenizers, Vocabulary(string.ascii_lowercase[:20], []), "NFC", reads, writes)

    def pairs(self, source_lengths, target_lengths, seed=0):
        """Random ones. Pictures have the lengths that they must."""
        codec, random = self.codec, np.random.default_rng(seed)
        if isinstance(codec.writes, Pixels):
            return toy.random_pairs(source_lengths, [9] * len(target_lengths), pieces=4, seed=seed)
        sources, targets, _ = toy.random_pairs(source_lengths, target_lengths, seed=seed)
        if self.structure.parts:  # of three tokens each
            sources.ids[(sources.layout.positions % 3 == 2) & (sources.ids != END)] = SEPARATOR
        if self.structure.labelled:
            counts = -(-sources.lengths // 3) if self.recipe.shape == "tags" else np.ones(len(sources), int)
            counts = sources.lengths if codec.reads and self.recipe.shape == "tags" else counts
            targets = toy.random_pairs(source_lengths, counts + 1, seed=seed).targets
        if medium := codec.reads:
            lengths = np.full(len(sources), 4) if isinstance(medium, Cells) else sources.lengths
            rows = random.normal(size=(lengths.sum(), medium.width))
            sources = Sequences.of_frames(
                (128 + 30 * rows if medium.dtype is np.uint8 else rows).astype(medium.dtype), lengths
            )
        if medium := codec.writes:
            rows = random.integers(2, size=(targets.layout.size - len(targets), medium.width)).astype("f")
            targets = Sequences.of_frames(rows, targets.lengths - 1, np.ones(len(targets), bool))
        return Pairs(sources, targets)

    def build(self, **given):
        pairs = self.pairs([5, 1, 19, 4, 8], [4, 7, 2, 18, 1])
        return toy.build(self.recipe.name, pairs, codec=self.codec, **self.variant | given)

    def rows(self, count):
        """Words and their reversals; or with media, words and the media that spell them."""
        if self.recipe.target != "text":
            return [(word, toy_media.item(self.recipe.target, word, written=True)) for word, _ in toy.reversal(count)]
        if self.source == "nothing":
            return [(word,) for word, _ in toy.reversal(count)]
        if self.recipe.shape == "tags":
            cell, each = (" ".join, 1) if self.source == "text" else (partial(toy_media.item, "video"), 4)
            return [(cell(word), " ".join(np.repeat([*word.upper()], each))) for word, _ in toy.reversal(count)]
        if self.structure.parts:
            return [(f"x\n{word[0]}\n{' '.join(word)}", target) for word, target in toy.reversal(count)]
        if self.source != "text":
            return [(toy_media.item(self.source, word), " ".join(word.upper())) for word, _ in toy.reversal(count)]
        return toy.reversal(count)

    def options(self, request, **given):
        """For `seqloom.train`."""
        settings = {
            name: value
            for name, value in (toy.TINY | {"slots": 16} | given).items()
            if name in self.recipe.settings.model_fields and not self.recipe.lacks(name, self.source)
        }
        settings |= {"backbone": request.getfixturevalue("backbone"), "grid": 6} if self.pretrained else {}
        return {"recipe": self.recipe.name, "settings": settings | self.variant, "quiet": True}


CASES = [
    Case(recipe, variant, recipe.sources[0], "regions" in recipe.settings.model_fields)
    for recipe in RECIPES.values()
    for variant in ({}, *recipe.variants)
]
CASES += [
    Case(RECIPES["transformer"], {}, "image", pretrained=True),
    Case(RECIPES["transformer"], {"ctc": 0.3}, "audio"),
    Case(RECIPES["classifier"], {}, "image"),
    Case(RECIPES["tagger"], {"live": True}, "video"),
]
