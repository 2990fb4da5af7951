"""A recurrent encoder and decoder with attention (Bahdanau et al. 2015; Luong et al. 2015)."""

from typing import Any, Self

from pydantic import model_validator

from seqloom.codecs.vocabulary import Vocabulary
from seqloom.models.attention.multihead import CrossAttention
from seqloom.models.decoders.recurrent import RecurrentDecoder
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.recipe import Recipe, head_count, ladder
from seqloom.training.settings import Settings, chosen


class AttentionRnnSettings(Settings):
    heads: int = chosen("Attention heads", fixed=True, ge=1)

    @model_validator(mode="after")
    def heads_divide_width(self) -> Self:
        if self.width and self.heads and self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}). Change one.")
        return self


def assemble(s: AttentionRnnSettings, vocabulary: Vocabulary) -> Network:
    embedding = Embedding(vocabulary.size, s.width, s.dropout)
    return Network(
        RecurrentEncoder(embedding, s.encoder_layers, s.dropout),
        RecurrentDecoder(embedding, CrossAttention(s.width, s.heads, s.dropout), s.decoder_layers, s.dropout),
        SoftmaxHead(embedding, vocabulary.output_size),
    )


def complete(size: dict[str, Any]) -> dict[str, Any]:
    return {"heads": head_count(size["width"])}


def weights(s: AttentionRnnSettings) -> tuple[int, int]:
    return (6 * s.encoder_layers + 2) * s.width**2, (8 * s.decoder_layers + 2) * s.width**2


RECIPE = Recipe(
    name="attention-rnn",
    summary="Bidirectional LSTM encoder, LSTM decoder with attention.",
    data="Text to text: one or more source columns and a target",
    settings=AttentionRnnSettings,
    assemble=assemble,
    sizes=ladder((64, 1, 2), (96, 1, 2), (128, 1, 2), (192, 1, 2), (256, 2, 2), (384, 2, 2), (512, 4, 3)),
    complete=complete,
    weights=weights,
    abilities=frozenset({"stepwise", "conditioned", "discrete", "attends"}),
    variants=[{"decoder_layers": 1, "heads": 1}],
)
