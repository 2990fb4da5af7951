"""The recurrent encoder-decoders: `seq2seq`, `attention-rnn` and `gnmt`."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator
from torch import nn

from seqloom.codecs.codec import Codec
from seqloom.functions import function_of, is_custom
from seqloom.kernels.recurrence import GATES
from seqloom.models.attention.focus import Global, Local, LocationAware, Monotonic
from seqloom.models.attention.matches import MATCHES, Custom
from seqloom.models.attention.readers import MultiheadReader, Reader
from seqloom.models.decoders.recurrent import RecurrentDecoder
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.layers import Embedding, Inlet, Norm, Recurrent
from seqloom.models.network import Network
from seqloom.recipes.parts import inlet, join
from seqloom.recipes.recipe import TO_TEXT, Recipe, head_count, ladder
from seqloom.training.methods import Methods
from seqloom.training.settings import chosen, function, setting


class RecurrentSettings(Methods):
    cell: Literal["lstm", "gru", "rnn"] = setting("lstm", "The recurrent cell", fixed=True)
    bidirectional: Literal["all", "first", "none"] = setting("all", "Encoder layers that read both ways", fixed=True)

    @property
    def both_ways(self) -> int:
        return {"all": self.encoder_layers, "first": 1, "none": 0}[self.bidirectional]

    def encoder(self, embedding: Inlet, read: bool = True, gain: float = 1) -> RecurrentEncoder:
        return RecurrentEncoder(embedding, self.cell, self.encoder_layers, self.both_ways, read, gain)

    def stack(self) -> tuple[nn.ModuleList, nn.ModuleList]:
        """The decoder's layers and their norms."""
        layers = nn.ModuleList(Recurrent(self.cell, self.width, self.width) for _ in range(self.decoder_layers))
        return layers, nn.ModuleList(Norm(self.width) for _ in layers)


class Seq2seqSettings(RecurrentSettings):
    code: Literal["every-step", "once"] = setting("every-step", "When the decoder gets the source's code", fixed=True)
    shared: bool = setting(False, "Whether encoder and decoder are the same layers", fixed=True)

    @model_validator(mode="after")
    def sharing_needs_twins(self) -> Self:
        if self.shared and self.bidirectional != "none" and "bidirectional" in self.model_fields_set:
            raise ValueError("shared=true needs bidirectional=none: a decoder cannot read its output backwards.")
        if self.shared and self.encoder_layers and self.decoder_layers and self.encoder_layers != self.decoder_layers:
            raise ValueError("shared=true needs equal encoder_layers and decoder_layers. Set both.")
        return self


class AttentionRnnSettings(RecurrentSettings):
    decisive: ClassVar[bool] = True  # whether monotonic attention decodes by hard choices
    attention: Literal["global", "local-monotonic", "local-predicted", "location", "monotonic"] = setting(
        "global", "Where it may look", fixed=True
    )
    match: Any = function(None, "How a query fits a key", ["multihead", *MATCHES], fixed=True)
    heads: int = chosen("Of the multihead match", fixed=True, ge=1)
    window: int = setting(
        5, "Reach to each side", given="attention=local-monotonic,local-predicted,location", fixed=True, ge=1, le=1000
    )
    monotonic_noise: float = setting(1.0, "In training, inside the sigmoid", given="attention=monotonic", ge=0)
    query: Literal["current", "previous"] = setting("current", "The decoder state that asks", fixed=True)
    start: Literal["summary", "learned"] = chosen("The decoder's first state", fixed=True)

    @model_validator(mode="after")
    def attention_combines(self) -> Self:
        if self.width and self.heads and self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}). Change one.")
        if self.match == "multihead" and self.attention != "global":
            raise ValueError(f"attention={self.attention} has one head, so it needs another match, such as bilinear.")
        if self.match not in (None, "multihead") and self.heads not in (None, 1):
            raise ValueError(f"match={self.match} has one head. Leave heads out, or use match=multihead.")
        return self

    def reader(self) -> Reader | MultiheadReader:
        if self.match in (None, "multihead"):
            return MultiheadReader(self.width, self.heads, self.dropout)
        custom = is_custom(self.match)
        match = Custom(self.width, function_of(self.match, "match")) if custom else MATCHES[self.match](self.width)
        focus = {
            "global": lambda: Global(match),
            "local-monotonic": lambda: Local(match, self.window, predicted=False),
            "local-predicted": lambda: Local(match, self.window, predicted=True),
            "location": lambda: LocationAware(match, self.window),
            "monotonic": lambda: Monotonic(match, self.monotonic_noise, self.decisive),
        }
        return Reader(focus[self.attention](), self.width, self.dropout)

    def decoder(self, embedding: Inlet) -> RecurrentDecoder:
        learned, previous = self.start == "learned", self.query == "previous"
        return RecurrentDecoder(embedding, *self.stack(), self.reader(), learned_start=learned, ask_previous=previous)


class GnmtSettings(AttentionRnnSettings):
    bidirectional: Literal["all", "first", "none"] = setting("first", "Encoder layers that read both ways", fixed=True)


def assemble_seq2seq(s: Seq2seqSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    encoder = s.encoder(embedding, read=False)
    stack = (encoder.forwards, encoder.norms) if s.shared else s.stack()
    return join(s, codec, embedding, encoder, RecurrentDecoder(embedding, *stack, repeat_code=s.code != "once"))


def assemble_attending(s: AttentionRnnSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    decoder, encoder = s.decoder(embedding), s.encoder(inlet(s, codec, embedding, causal=not s.both_ways))
    return join(s, codec, embedding, encoder, decoder, causal=not s.both_ways)


def complete_seq2seq(s: Seq2seqSettings) -> dict[str, Any]:
    return {"bidirectional": "none"} if s.shared else {}


def complete_attending(s: AttentionRnnSettings, usual: str = "multihead") -> dict[str, Any]:
    match = s.match or ("multihead" if (s.heads or 1) > 1 else usual if s.attention == "global" else "additive")
    heads = head_count(s.width) if match == "multihead" else 1
    return {"match": match, "heads": heads, "start": "learned" if s.query == "previous" else "summary"}


def weights(s: RecurrentSettings) -> tuple[int, int]:
    layer, beside = 2 * GATES[s.cell] * s.width**2, 2 * s.width**2
    return layer * (4 * s.encoder_layers - s.both_ways) // 4 + beside, layer * s.decoder_layers + beside


SEQ2SEQ = Recipe(
    name="seq2seq",
    summary="Recurrent encoder and decoder, joined only by one vector: no attention.",
    settings=Seq2seqSettings,
    assemble=assemble_seq2seq,
    sizes=ladder((64, 1, 1), (96, 1, 1), (128, 1, 1), (192, 1, 1), (256, 1, 1), (384, 2, 2), (512, 3, 3)),
    complete=complete_seq2seq,
    weights=weights,
    coarse=True,
    abilities=TO_TEXT - {"attends"},
    variants=[
        {"code": "once", "cell": "gru", "shared": True, "encoder_layers": 2},
        {"objective": "mixer", "reward": "edit", "likelihood_weight": 1, "samples": 1},
        {"objective": "self-critical", "reward": "chrf", "likelihood_weight": 1, "samples": 1},
    ],
)
ATTENTION_RNN = Recipe(
    name="attention-rnn",
    summary="Bidirectional recurrent encoder, recurrent decoder with attention.",
    settings=AttentionRnnSettings,
    assemble=assemble_attending,
    sizes=ladder((64, 1, 2), (96, 1, 2), (128, 1, 2), (192, 1, 2), (256, 2, 2), (384, 2, 2), (512, 4, 3)),
    complete=complete_attending,
    weights=weights,
    coarse=True,
    variants=[
        {"decoder_layers": 1, "match": "dot", "cell": "rnn", "bidirectional": "none", "attention_regulariser": 0.05},
        {"match": "cosine", "attention": "local-monotonic", "window": 2, "cell": "gru", "feed": "sample"},
        {"match": "bilinear", "attention": "local-predicted", "window": 3, "feed": "distribution"},
        {"attention": "location", "query": "previous", "guided_attention": 1},
        {"attention": "monotonic"},
        {"copying": True, "feed": "best", "corruption": 0.02},
    ],
)
GNMT = replace(
    ATTENTION_RNN,
    name="gnmt",
    summary="Deep residual recurrent stacks on a bidirectional first layer, with additive attention.",
    settings=GnmtSettings,
    sizes=ladder((64, 2, 2), (96, 2, 2), (128, 2, 2), (128, 3, 3), (192, 3, 3), (256, 4, 4), (512, 8, 8)),
    complete=lambda s: complete_attending(s, "additive"),
    variants=[{"encoder_layers": 3, "objective": "reinforce", "reward": "edit", "likelihood_weight": 1, "samples": 2}],
)
