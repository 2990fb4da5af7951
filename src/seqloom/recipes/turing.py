"""The Neural Turing machine."""

from typing import Literal

from seqloom.codecs.codec import Codec
from seqloom.models.decoders.turing import TuringDecoder
from seqloom.models.encoders.plain import Embedded
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.parts import join
from seqloom.recipes.recipe import TO_TEXT, Recipe, Tempering
from seqloom.training.methods import Methods
from seqloom.training.settings import setting


class TuringSettings(Methods):
    absent = ("encoder_layers", "decoder_layers")
    controller: Literal["feed-forward", "lstm", "gru"] = setting("lstm", "What steers the heads", fixed=True)
    addressing: Literal["full", "content"] = setting("full", "By content and location, or content alone", fixed=True)
    slots: int = setting(128, "Places on the tape; no weight depends on it", ge=2, le=16_384)
    slot_size: int = setting(32, "Values in each place", fixed=True, ge=1, le=1024)
    feedback: bool = setting(True, "Whether it sees the tokens that it has written", fixed=True)
    label_smoothing: float = setting(0.0, "Share of each label spread over the vocabulary", ge=0, lt=1)

    @property
    def effort(self) -> float:
        return 12 * super().effort  # its steps go one by one


def assemble(s: TuringSettings, codec: Codec) -> Network:
    embedding = Embedding(codec.vocabulary.size, s.width, s.dropout)
    decoder = TuringDecoder(embedding, s.controller, s.slots, s.slot_size, s.addressing == "full", s.feedback)
    return join(s, codec, embedding, Embedded(embedding), decoder)


NTM = Recipe(
    name="ntm",
    summary="A Neural Turing machine: a controller that writes the source to a tape and reads it back.",
    settings=TuringSettings,
    assemble=assemble,
    sizes=[{"width": width} for width in (48, 64, 96, 128, 256)],
    weights=lambda s: (10 * s.width**2, 12 * s.width**2),
    variants=[
        {"controller": "feed-forward", "slots": 16},
        {"controller": "gru", "addressing": "content", "feedback": False, "slots": 16},
    ],
    abilities=TO_TEXT - {"attends"},
    tempering=Tempering(0.2, 0.3, 1, 0.2),
)
