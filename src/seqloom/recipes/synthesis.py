"""Text to numbers: `text-to-speech` and `handwriting`."""

from dataclasses import replace
from typing import Any, Literal

from seqloom.codecs.codec import Codec
from seqloom.data.batches import Pairs
from seqloom.models.attention.focus import Window
from seqloom.models.attention.readers import MultiheadReader, Reader
from seqloom.models.fronts import Prenet
from seqloom.models.heads.frames import FrameHead, MixtureHead, SpectrogramHead
from seqloom.models.layers import Embedding
from seqloom.models.network import Network
from seqloom.recipes.recipe import Recipe, ladder
from seqloom.recipes.recurrent import AttentionRnnSettings, complete_attending, weights
from seqloom.training.methods import attending
from seqloom.training.objectives.disturbances import Disturbance, FrameNoise
from seqloom.training.settings import TokenizerKind, chosen, setting


class SynthesisSettings(AttentionRnnSettings):
    decisive = False
    source_tokenizer: TokenizerKind = setting("characters", "How to cut the source columns", fixed=True)
    attention: Literal["window", "monotonic", "location", "global"] = setting(  # type: ignore[assignment]
        "window", "Where it may look", fixed=True
    )
    pace: float = chosen("Tokens of the text for each frame, at first", given="attention=window", fixed=True, gt=0)
    frame_noise: float = setting(0.0, "Deviation of noise on the frames that training feeds back", ge=0)

    def reader(self) -> Reader | MultiheadReader:
        if self.attention == "window":
            return Reader(Window(self.width, self.pace), self.width, self.dropout)
        return super().reader()

    def disturbances(self, codec: Codec) -> list[Disturbance]:
        return [FrameNoise(self.frame_noise)] if self.frame_noise else []

    def head(self, codec: Codec) -> FrameHead:
        raise NotImplementedError


class SpeechSettings(SynthesisSettings):
    guided_attention: float = attending(10.0, "Weight of the cost of leaving the diagonal", ge=0)
    frame_noise: float = setting(1.2, "Deviation of noise on the frames that are fed back, in decoding too", ge=0)
    sample_rate: int = chosen("Of the sound that it writes", fixed=True, ge=4000, le=48_000)

    @property
    def selection(self) -> str:
        """The dev likelihood, on frames without noise, gets worse while the speech still gets better."""
        return "last" if self.metric == "auto" else self.metric

    def head(self, codec: Codec) -> FrameHead:
        assert codec.writes
        return SpectrogramHead(self.width, codec.writes.width, self.frame_noise)


class HandwritingSettings(SynthesisSettings):
    components: int = setting(16, "Gaussians in the mixture", fixed=True, ge=1, le=256)

    def head(self, codec: Codec) -> FrameHead:
        return MixtureHead(self.width, self.components, round(3 / self.pace) if codec.sources else None)


def assemble(s: SynthesisSettings, codec: Codec) -> Network:
    encoder, head = s.encoder(Embedding(codec.vocabulary.size, s.width, s.dropout)), s.head(codec)
    return Network(encoder, s.decoder(Prenet(head.size, s.width, s.dropout)), head)


def adapt(s: SynthesisSettings, pairs: Pairs, codec: Codec) -> dict[str, Any]:
    tokens = max(pairs.sources.layout.size - len(pairs.sources), len(pairs.sources))  # less the end symbols
    return {"pace": float(f"{tokens / pairs.targets.layout.size:.3g}")}


TEXT_TO_SPEECH = Recipe(
    name="text-to-speech",
    summary="Writes log-mel frames and a stop, and makes them audible.",
    settings=SpeechSettings,
    assemble=assemble,
    sizes=ladder((64, 1, 2), (96, 1, 2), (128, 1, 2), (128, 2, 3), (192, 2, 3), (256, 2, 3), (512, 3, 3)),
    complete=complete_attending,
    weights=weights,
    data="A column of texts, and one of paths of WAV, FLAC or MP3 files. A speaker can be a second source",
    target="audio",
    abilities=frozenset({"stepwise", "conditioned", "attends", "embeds"}),
    adapt=adapt,
    variants=[{"attention": "monotonic"}, {"attention": "location"}],
)
HANDWRITING = replace(
    TEXT_TO_SPEECH,
    name="handwriting",
    summary="Draws pen strokes from a mixture of Gaussians, freely or for a text.",
    settings=HandwritingSettings,
    data="A column of strokes, each a list of [x, y] points, and perhaps one of texts",
    sources=("text", "nothing"),
    target="strokes",
    abilities=TEXT_TO_SPEECH.abilities | {"handwrites"},
    variants=[],
)
