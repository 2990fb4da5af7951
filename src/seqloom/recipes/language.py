"""Text alone and conversations: `language-model` and `hred`."""

from dataclasses import replace
from typing import Any, Literal

from seqloom.codecs.codec import Codec
from seqloom.codecs.structure import Structure
from seqloom.models.decoders.recurrent import RecurrentDecoder
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.nested import NestedEncoder
from seqloom.models.encoders.plain import Unread
from seqloom.models.encoders.pooling import Pooling
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.layers import Embedding, Inlet
from seqloom.models.network import Network
from seqloom.recipes import recurrent, transformer
from seqloom.recipes.parts import join
from seqloom.recipes.recipe import TO_TEXT, Recipe
from seqloom.training.settings import setting


class EitherSettings(transformer.TransformerSettings, recurrent.RecurrentSettings):
    network: Literal["transformer", "recurrent"] = setting("transformer", "The kind of layers", fixed=True)

    def missing_for(self, name: str) -> str | None:
        kinds: dict[str, Any] = {
            "transformer": transformer.TransformerSettings,
            "recurrent": recurrent.RecurrentSettings,
        }
        owners = [kind for kind, settings in kinds.items() if name in settings.model_fields]
        return f"network={owners[0]}" if owners and self.network not in owners else super().missing_for(name)


class LanguageSettings(EitherSettings):
    absent = ("encoder_layers", "bidirectional", "objective", "reward", "samples", "sharpness", "likelihood_weight")
    label_smoothing: float = setting(0.0, "Share of each label spread over the vocabulary", ge=0, lt=1)


class HredSettings(recurrent.AttentionRnnSettings):
    absent = ("query", "start")
    history: int = setting(10, "The most turns that it reads, counted back from the last", fixed=True, ge=1, le=1000)
    attends: bool = setting(True, "Whether the decoder also attends over the history's words", fixed=True)
    label_smoothing: float = setting(0.0, "Share of each label spread over the vocabulary", ge=0, lt=1)

    @property
    def structure(self) -> Structure:
        return Structure("turns", self.history)

    @property
    def disabled(self) -> frozenset[str]:
        return frozenset(() if self.attends else ["attends"])

    def missing_for(self, name: str) -> str | None:
        idle = name in ("attention", "match", "heads") and not self.attends
        return "attends=true" if idle else super().missing_for(name)


def assemble_language(s: LanguageSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    if s.network == "recurrent":
        return join(s, codec, embedding, Unread(), RecurrentDecoder(embedding, *s.stack(), learned_start=True))
    return join(s, codec, embedding, Unread(), TransformerDecoder(embedding, s.blocks(), s.decoder_layers, reads=False))


def language_weights(s: LanguageSettings) -> tuple[int, int]:
    inner = 8 * s.width if s.network == "recurrent" else 4 * s.width + 2 * s.feed_forward
    return 0, s.decoder_layers * s.width * inner


def assemble_hred(s: HredSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    context = RecurrentEncoder(Inlet(s.width, s.dropout), s.cell, 1, 0, s.attends)
    encoder = NestedEncoder(s.encoder(embedding, s.attends), Pooling("last", s.width), context, by_token=True)
    decoder = RecurrentDecoder(embedding, *s.stack(), s.reader() if s.attends else None, repeat_code=True)
    return join(s, codec, embedding, encoder, decoder)


SIZES: list[dict[str, Any]] = [
    {"width": width, "decoder_layers": layers}
    for width, layers in ((64, 2), (96, 3), (128, 3), (160, 4), (192, 4), (256, 6), (384, 8), (512, 12))
]
LANGUAGE_MODEL = Recipe(
    name="language-model",
    summary="A Transformer or a recurrent network that samples text freely, or continues a prompt.",
    settings=LanguageSettings,
    assemble=assemble_language,
    sizes=SIZES,
    complete=transformer.complete,
    weights=language_weights,
    variants=[{"network": "recurrent", "target_tokenizer": "characters"}],
    data="A plain text file with a passage on each line, or one column of a table",
    sources=("nothing",),
    shape="text",
    abilities=TO_TEXT - {"attends", "conditioned"},
)
HRED = replace(
    recurrent.ATTENTION_RNN,
    name="hred",
    summary="Replies in a conversation: words are read into turns, and turns into a context.",
    settings=HredSettings,
    assemble=assemble_hred,
    sizes=[size | {"encoder_layers": 1} for size in recurrent.ATTENTION_RNN.sizes],
    variants=[{"attends": False}, {"copying": True}],
    data='Dialogues as JSON Lines, such as {"turns": ["Hello", "Hi"]}; or pairs whose source has a turn on each line',
    shape="turns",
)
