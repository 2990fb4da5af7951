"""The Transformer (Vaswani et al. 2017)."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import model_validator

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.images import Grid
from seqloom.data.batches import Pairs
from seqloom.models.blocks import Blocks
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.parts import inlet, join
from seqloom.recipes.recipe import Recipe, head_count, ladder
from seqloom.training.methods import Methods
from seqloom.training.settings import chosen, setting


class TransformerSettings(Methods):
    encoder_layers: int = chosen("Layers in the encoder", fixed=True, ge=0, le=48)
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

    def blocks(self) -> Blocks:
        return Blocks(
            self.width, self.heads, self.feed_forward, self.dropout, self.norm == "pre", self.positions == "rotary"
        )


class PointerSettings(TransformerSettings):
    copying: bool = setting(True, "Let the output copy tokens of the source", fixed=True)


def assemble(s: TransformerSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    encoder = TransformerEncoder(inlet(s, codec, embedding), s.blocks(), s.encoder_layers)
    return join(s, codec, embedding, encoder, TransformerDecoder(embedding, s.blocks(), s.decoder_layers))


def complete(s: TransformerSettings) -> dict[str, Any]:
    return {"heads": head_count(s.width), "feed_forward": 3 * s.width}


def adapt(s: TransformerSettings, pairs: Pairs, codec: Codec) -> dict[str, Any]:
    """A pretrained backbone is encoder enough."""
    return {"encoder_layers": 0} if isinstance(codec.reads, Grid) else {}


def weights(s: TransformerSettings) -> tuple[int, int]:
    square, layer = s.width**2, 4 * s.width**2 + 2 * s.width * s.feed_forward
    return s.encoder_layers * layer + s.decoder_layers * 2 * square, s.decoder_layers * (layer + 2 * square)


TRANSFORMER = Recipe(
    name="transformer",
    summary="Self-attention encoder, masked decoder with cross-attention.",
    settings=TransformerSettings,
    assemble=assemble,
    sizes=ladder((64, 1, 1), (64, 2, 1), (64, 2, 2), (96, 2, 1), (96, 3, 2), (128, 3, 2))
    + ladder((160, 4, 2), (192, 4, 2), (256, 4, 3), (384, 6, 3), (512, 6, 6)),
    complete=complete,
    weights=weights,
    data="Text, a picture, a video, sound or strokes to text. Text may have several source columns",
    sources=("text", "image", "video", "audio", "strokes"),
    adapt=adapt,
    coarse=True,
    variants=[
        {"norm": "post", "positions": "sinusoidal", "feed": "best", "schedule": "linear", "corruption": 0.02},
        {"objective": "minimum-risk", "reward": "chrf", "samples": 2, "likelihood_weight": 1},
        {"feed": "distribution", "feed_top": 3, "schedule": "exponential", "guided_attention": 1},
    ],
)
POINTER = replace(
    TRANSFORMER,
    name="pointer",
    summary="A Transformer that can also copy from its source, unseen names and numbers included.",
    settings=PointerSettings,
    data=Recipe.data,
    sources=Recipe.sources,
    starts_from="transformer",
    variants=[{"coverage": 0.1, "feed": "sample"}],
)
