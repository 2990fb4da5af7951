"""Recipes that choose labels: `classifier`, `han`, `tagger` and `memory-network`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from torch import nn

from seqloom.codecs.codec import Codec
from seqloom.codecs.structure import Structure
from seqloom.codecs.vocabulary import SEPARATOR
from seqloom.data.batches import Pairs, Stored
from seqloom.data.corpus import Example
from seqloom.data.limits import Limits
from seqloom.models.decoders.labelling import Labeller
from seqloom.models.encoders.hops import MemoryNetwork
from seqloom.models.encoders.nested import NestedEncoder
from seqloom.models.encoders.pooling import PooledEncoder, Pooling
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.heads.choice import ChoiceHead
from seqloom.models.layers import Embedding, Inlet
from seqloom.models.network import Network
from seqloom.recipes import recurrent, transformer
from seqloom.recipes.language import EitherSettings
from seqloom.recipes.parts import inlet
from seqloom.recipes.recipe import Recipe, Tempering
from seqloom.training.methods import Methods
from seqloom.training.objectives.disturbances import Cropping, Disturbance, TokenDropout
from seqloom.training.objectives.likelihood import LinearStart, Objective
from seqloom.training.settings import TokenizerKind, setting

FAINT = 0.1  # the size that a classifier's vectors grow to, and so of what its recurrent layers add
CHOOSING = frozenset({"stepwise", "conditioned", "discrete"})
Pooled = Literal["last", "mean", "max", "attention"]


class LabelSettings(Methods):
    absent: ClassVar[tuple[str, ...]] = ("decoder_layers", "ctc", "target_tokenizer")
    target_tokenizer: TokenizerKind = setting("labels", "How to cut the target", fixed=True)
    max_length: int = setting(16_384, "The most tokens in a source", ge=2, le=16_384)
    token_dropout: float = setting(
        0.3, "Chance of hiding a token of the source in training", reads=("text",), ge=0, lt=1
    )

    @property
    def structure(self) -> Structure:
        return Structure(labelled=True)

    def disturbances(self, codec: Codec) -> list[Disturbance]:
        return super().disturbances(codec) if codec.reads else [TokenDropout(self.token_dropout)]

    def head(self, codec: Codec) -> ChoiceHead:
        return ChoiceHead(self.width, len(codec.vocabulary.outputs), self.dropout)


class DocumentSettings(LabelSettings):
    optimizer: Literal["muon", "adamw"] = setting("adamw", "For the hidden matrices; the rest always use AdamW")
    weight_decay: float = setting(0.5, "Decay of the matrices, times the rate, at each step", ge=0)
    crop: int = setting(
        48, "Training sees random stretches of at least this many tokens; 0 is whole texts", reads=("text",), ge=0
    )

    def disturbances(self, codec: Codec) -> list[Disturbance]:
        return [Cropping(self.crop)] * bool(self.crop and not codec.reads) + super().disturbances(codec)


class ClassifierSettings(DocumentSettings, EitherSettings):
    network: Literal["transformer", "recurrent"] = setting("recurrent", "The kind of layers", fixed=True)
    pooling: Pooled = setting("attention", "How the states become one vector", fixed=True)


class HanSettings(DocumentSettings, recurrent.RecurrentSettings):
    guided: bool = setting(False, "Whether the attention over words also sees the sentence before", fixed=True)

    @property
    def structure(self) -> Structure:
        return Structure("sentences", labelled=True)


class TaggerSettings(LabelSettings, recurrent.RecurrentSettings):
    absent = ("decoder_layers", "ctc", "augment", "bidirectional")
    source_tokenizer: TokenizerKind = setting("characters", "How to cut each word", reads=("text",), fixed=True)
    target_tokenizer: TokenizerKind = setting("symbols", "How to cut the target into tags", fixed=True)
    token_dropout: float = setting(
        0.03, "Chance of hiding a token of the source in training", reads=("text",), ge=0, lt=1
    )
    augment: float = setting(0.0, "Another tempo would not fit the tags")
    live: bool = setting(False, "Never look ahead, so that it can answer each word or frame as it arrives", fixed=True)

    @property
    def structure(self) -> Structure:
        return Structure("words", labelled=True)


class MemorySettings(LabelSettings):
    absent = (*LabelSettings.absent, "encoder_layers")
    source_tokenizer: TokenizerKind = setting("words", "How to cut the document and the question", fixed=True)
    token_dropout: float = setting(0.0, "Chance of hiding a token of the source in training", ge=0, lt=1)
    hops: int = setting(3, "Times that it reads the document", fixed=True, ge=1, le=16)
    vectors: Literal["separate", "shared"] = setting("separate", "For matching and for reading", fixed=True)
    tying: Literal["adjacent", "all", "none"] = setting(
        "adjacent",
        "A hop matches by the vectors that the last one read; all hops use the same; or each its own",
        fixed=True,
    )
    linear_start: float = setting(0.5, "Share of the run without the softmax", ge=0, lt=1)
    gaps: float = setting(0.1, "Chance, in training, of an empty memory after a sentence", ge=0, le=1)

    @property
    def structure(self) -> Structure:
        return Structure("sentences", labelled=True)

    def sets(self) -> list[tuple[int, int]]:
        apart = int(self.vectors == "separate")
        stride = {"adjacent": apart, "all": 0, "none": 1 + apart}[self.tying]
        return [(hop * stride, hop * stride + apart) for hop in range(self.hops)]

    def make_objective(self, codec: Codec, limits: Limits, examples: Iterable[Example]) -> Objective:
        return LinearStart(super().make_objective(codec, limits, examples), self.linear_start)


def _faint(s: LabelSettings, codec: Codec) -> Embedding:
    """Vectors that start near zero. With one label for a whole text, random ones would serve to recognise it."""
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    embedding.table.detach().mul_(FAINT / 2)
    return embedding


def assemble_classifier(s: ClassifierSettings, codec: Codec) -> Network:
    front = inlet(s, codec, _faint(s, codec))
    encoder = (
        s.encoder(front, False, 1 if codec.reads else FAINT)
        if s.network == "recurrent"
        else TransformerEncoder(front, s.blocks(), s.encoder_layers)
    )
    return Network(PooledEncoder(encoder, Pooling(s.pooling, s.width)), Labeller(), s.head(codec))


def assemble_han(s: HanSettings, codec: Codec) -> Network:
    words, sentences = (s.encoder(front, False, FAINT) for front in (_faint(s, codec), Inlet(s.width, s.dropout)))
    nested = NestedEncoder(words, Pooling("attention", s.width, s.guided), sentences)
    return Network(PooledEncoder(nested, Pooling("attention", s.width)), Labeller(), s.head(codec))


def assemble_tagger(s: TaggerSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    front = inlet(s, codec, embedding, s.live) if codec.reads else Inlet(s.width, s.dropout)
    along = RecurrentEncoder(front, s.cell, s.encoder_layers, 0 if s.live else s.encoder_layers)
    encoder: nn.Module = along
    if not codec.reads:
        encoder = NestedEncoder(RecurrentEncoder(embedding, s.cell, 1, 1, read=False), Pooling("last", s.width), along)
    return Network(encoder, Labeller(embedding), s.head(codec))


def assemble_memory(s: MemorySettings, codec: Codec) -> Network:
    return Network(
        MemoryNetwork(codec.vocabulary.size, s.width, s.sets(), s.gaps, s.dropout), Labeller(), s.head(codec)
    )


def miscounted(s: TaggerSettings, pairs: Pairs) -> np.ndarray:
    sources = pairs.sources
    if isinstance(sources, Stored) or sources.frames is not None:
        return sources.lengths != pairs.targets.lengths - 1
    return (
        np.add.reduceat(sources.ids == SEPARATOR, sources.layout.offsets[:-1], dtype=int) + 2 != pairs.targets.lengths
    )


def sizes(*pairs: tuple[int, int]) -> list[dict[str, int]]:
    return [{"width": width, "encoder_layers": layers} for width, layers in pairs]


CLASSIFIER = Recipe(
    name="classifier",
    summary="A recurrent or self-attention encoder, pooled into one label.",
    settings=ClassifierSettings,
    assemble=assemble_classifier,
    sizes=sizes((32, 1), (64, 1), (128, 1), (192, 2), (256, 2), (384, 3)),
    complete=transformer.complete,
    weights=lambda s: (6 * s.encoder_layers * s.width**2, 2 * s.width**2),
    variants=[{"pooling": "last"}, {"pooling": "max"}, {"network": "transformer", "pooling": "mean"}],
    data="A column of texts, pictures, video, sound or strokes, and one of labels",
    sources=transformer.TRANSFORMER.sources,
    abilities=CHOOSING,
    limits=lambda pairs, most: Limits(most, 0, 2),
    tempering=Tempering(0.02, 1, 0.9),
    adapt=lambda s, pairs, codec: {"batch_tokens": max(512, round(40 * pairs.sizes.mean()))},
)
HAN = replace(
    CLASSIFIER,
    name="han",
    summary="Classifies a document by attention over each sentence's words, then over the sentences.",
    settings=HanSettings,
    assemble=assemble_han,
    complete=lambda s: {},
    variants=[{"guided": True}],
    data="A column of documents, best with a sentence on each line, and one of labels",
    sources=("text",),
)
TAGGER = Recipe(
    name="tagger",
    summary="One label for each word or frame. With live=true it streams.",
    settings=TaggerSettings,
    assemble=assemble_tagger,
    sizes=sizes((64, 1), (96, 1), (128, 1), (192, 2), (256, 2), (384, 3)),
    weights=lambda s: (6 * s.width**2, (8 * s.encoder_layers + 2) * s.width**2),
    variants=[{"live": True}],
    data="CoNLL-U; or pairs with as many tags as words or frames, with spaces between them",
    sources=("text", "video"),
    shape="tags",
    unfit=miscounted,
    misfit="another number of tags than of words or frames. Give one for each; for video, --set frame_rate may help.",
    strict=True,
    abilities=CHOOSING,
    limits=lambda pairs, most: Limits(most, 1, 1),
    tempering=Tempering(0.2, 0.7, 0.7),
)
MEMORY_NETWORK = Recipe(
    name="memory-network",
    summary="Answers a question about a document, by several hops of attention over its sentences.",
    settings=MemorySettings,
    assemble=assemble_memory,
    sizes=[{"width": width} for width in (32, 64, 96, 128, 256)],
    weights=lambda s: (8 * s.width, (4 * s.hops + 2) * s.width**2),
    variants=[{"hops": 1, "vectors": "shared"}, {"hops": 2, "tying": "none", "linear_start": 0}, {"tying": "all"}],
    data="bAbI files, or JSON Lines of context, question and answer. An answer is one label",
    shape="questions",
    tempering=Tempering(0.02, 1, 0.27, 0.5),
    abilities=CHOOSING,
    limits=CLASSIFIER.limits,
)
