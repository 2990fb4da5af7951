"""The Transformer (Vaswani et al. 2017)."""

from typing import Any, Literal, Self

from pydantic import model_validator

from seqloom.codecs.vocabulary import Vocabulary
from seqloom.models.blocks import Blocks
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.heads.softmax import SoftmaxHead
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.recipe import Recipe, head_count, ladder
from seqloom.training.settings import Settings, chosen, setting


class TransformerSettings(Settings):
    heads: int = chosen("Attention heads", fixed=True, ge=1)
    feed_forward: int = chosen("Inner size of the feed-forward networks", fixed=True, ge=1, le=16_384)
    norm: Literal["pre", "post"] = setting("pre", "Before each sublayer, or after it as in the paper", fixed=True)
    positions: Literal["rotary", "sinusoidal"] = setting(
        "rotary", "Sinusoids alone, as in the paper, or with rotary self-attention too", fixed=True
    )

    @model_validator(mode="after")
    def heads_divide_width(self) -> Self:
        if self.width and self.heads and self.width % (2 * self.heads):
            raise ValueError(f"width ({self.width}) must be an even multiple of heads ({self.heads}). Change one.")
        return self


def assemble(s: TransformerSettings, vocabulary: Vocabulary) -> Network:
    embedding = Embedding(vocabulary.size, s.width, s.dropout)
    blocks = Blocks(s.width, s.heads, s.feed_forward, s.dropout, s.norm == "pre", s.positions == "rotary")
    return Network(
        TransformerEncoder(embedding, blocks, s.encoder_layers),
        TransformerDecoder(embedding, blocks, s.decoder_layers),
        SoftmaxHead(embedding, vocabulary.output_size),
    )


def complete(size: dict[str, Any]) -> dict[str, Any]:
    return {"heads": head_count(size["width"]), "feed_forward": 3 * size["width"]}


def weights(s: TransformerSettings) -> tuple[int, int]:
    square, layer = s.width**2, 4 * s.width**2 + 2 * s.width * s.feed_forward
    return s.encoder_layers * layer + s.decoder_layers * 2 * square, s.decoder_layers * (layer + 2 * square)


RECIPE = Recipe(
    name="transformer",
    summary="Self-attention encoder, masked decoder with cross-attention. The default.",
    data="Text to text: one or more source columns and a target",
    settings=TransformerSettings,
    assemble=assemble,
    sizes=ladder((64, 3, 2), (96, 3, 2), (128, 3, 2), (160, 4, 2), (192, 4, 2), (256, 4, 3), (384, 6, 3), (512, 6, 6)),
    complete=complete,
    weights=weights,
    abilities=frozenset({"stepwise", "conditioned", "discrete", "attends"}),
    variants=[{"norm": "post", "positions": "sinusoidal"}],
)
