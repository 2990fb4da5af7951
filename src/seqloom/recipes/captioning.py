"""Pictures to text: `m-rnn`, `show-and-tell`, `show-attend-tell` and `top-down`."""

from dataclasses import replace
from typing import Any, Literal

from seqloom.codecs.codec import Codec
from seqloom.models.attention.focus import Global
from seqloom.models.attention.matches import Additive
from seqloom.models.attention.readers import Reader
from seqloom.models.decoders.captioning import Multimodal, TopDown
from seqloom.models.decoders.recurrent import RecurrentDecoder
from seqloom.models.encoders.picture import PictureEncoder
from seqloom.models.interfaces import Decoder
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.parts import inlet, join
from seqloom.recipes.recipe import TO_TEXT, Recipe
from seqloom.recipes.recurrent import AttentionRnnSettings, RecurrentSettings, complete_attending
from seqloom.training.methods import Methods
from seqloom.training.settings import setting

WIDTHS = (64, 96, 128, 192, 256, 384, 512)


class MRnnSettings(Methods):
    absent = ("encoder_layers", "decoder_layers")
    cell: Literal["lstm", "gru", "rnn"] = setting("lstm", "The recurrent cell", fixed=True)

    def decoder(self, embedding: Embedding) -> Decoder:
        return Multimodal(embedding, self.cell)


class ShowAndTellSettings(RecurrentSettings):
    absent = ("encoder_layers", "bidirectional")
    image: Literal["once", "every-step"] = setting("once", "When the decoder gets the picture", fixed=True)

    def decoder(self, embedding: Embedding) -> Decoder:
        return RecurrentDecoder(embedding, *self.stack(), code_first=True, repeat_code=self.image != "once")


class ShowAttendTellSettings(AttentionRnnSettings):
    absent = ("encoder_layers", "bidirectional")


class TopDownSettings(Methods):
    absent = ("encoder_layers", "decoder_layers")
    regions: int = setting(20, "The most boxes from selective search, if the data has none", fixed=True, ge=1, le=1000)

    @property
    def effort(self) -> float:
        return 2 * super().effort  # its steps go one by one

    def decoder(self, embedding: Embedding) -> Decoder:
        return TopDown(embedding, Reader(Global(Additive(self.width)), self.width, self.dropout))


def assemble(s: Any, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    read = isinstance(s, ShowAttendTellSettings | TopDownSettings)
    return join(s, codec, embedding, PictureEncoder(inlet(s, codec, embedding), read), s.decoder(embedding))


M_RNN = Recipe(
    name="m-rnn",
    summary="A recurrent language model whose state meets the picture only just before the output.",
    settings=MRnnSettings,
    assemble=assemble,
    sizes=[{"width": width} for width in WIDTHS],
    weights=lambda s: (0, 15 * s.width**2),
    data="A column of pictures' paths, and one of captions or lists of captions",
    sources=("image",),
    abilities=TO_TEXT - {"attends"},
)
SHOW_AND_TELL = replace(
    M_RNN,
    name="show-and-tell",
    summary="An LSTM whose first input is the picture.",
    settings=ShowAndTellSettings,
    sizes=[{"width": width, "decoder_layers": 1} for width in WIDTHS],
    weights=lambda s: (0, (8 * s.decoder_layers + 1) * s.width**2),
    variants=[{"image": "every-step"}],
)
SHOW_ATTEND_TELL = replace(
    SHOW_AND_TELL,
    name="show-attend-tell",
    summary="An LSTM that attends over a grid of the picture's features.",
    settings=ShowAttendTellSettings,
    sizes=[{"width": width, "decoder_layers": 2} for width in WIDTHS],
    complete=lambda s: complete_attending(s, "additive"),
    abilities=TO_TEXT,
    variants=[],
)
TOP_DOWN = replace(
    M_RNN,
    name="top-down",
    summary="An attention LSTM and a language LSTM over the picture's regions.",
    settings=TopDownSettings,
    weights=lambda s: (64 * s.width, 32 * s.width**2),
    data=f"{M_RNN.data}; perhaps a column `boxes`",
    abilities=TO_TEXT,
)
