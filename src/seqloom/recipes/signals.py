"""Signals in time to text: `speech-to-text`, `video-to-text` and `strokes-to-text`."""

from dataclasses import replace
from typing import Any, Self

from pydantic import model_validator

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.video import Scenes
from seqloom.data.batches import Pairs
from seqloom.recipes.recipe import ladder
from seqloom.recipes.recurrent import ATTENTION_RNN, AttentionRnnSettings, complete_attending
from seqloom.training.settings import setting

LIVE = {"bidirectional": "none", "attention": "monotonic", "start": "learned"}


class VideoSettings(AttentionRnnSettings):
    live: bool = setting(False, "Never look ahead, so that `predict --live` can write while frames arrive", fixed=True)

    @model_validator(mode="after")
    def live_is_causal(self) -> Self:
        for name in self.model_fields_set.intersection(LIVE if self.live else ()):
            if getattr(self, name) != LIVE[name]:
                raise ValueError(f"live=true needs {name}={LIVE[name]}: it cannot look ahead. Leave one out.")
        return self


def complete(s: AttentionRnnSettings) -> dict[str, Any]:
    live = LIVE if getattr(s, "live", False) else {}
    return complete_attending(s.model_copy(update=live)) | live | {"ctc": 0.4} | ({"pacing": 3} if live else {})


def adapt(s: AttentionRnnSettings, pairs: Pairs, codec: Codec) -> dict[str, Any]:
    """A description of scenes, unlike a transcript, does not follow the frames token by token."""
    return {"ctc": 0} if isinstance(codec.reads, Scenes) else {}


SPEECH_TO_TEXT = replace(
    ATTENTION_RNN,
    name="speech-to-text",
    summary="Attention over log-mel frames, with SpecAugment and CTC on the encoder.",
    sizes=ladder((64, 1, 1), (96, 2, 1), (128, 2, 1), (192, 2, 1), (256, 3, 2), (384, 4, 2), (512, 5, 2)),
    complete=complete,
    data="A column of paths of WAV, FLAC or MP3 files, and one of transcripts",
    sources=("audio",),
    variants=[{"attention": "location", "ctc": 0, "augment": 0}],
)
VIDEO_TO_TEXT = replace(
    SPEECH_TO_TEXT,
    name="video-to-text",
    summary="Attention over a video's frames, through a small CNN or a pretrained backbone.",
    settings=VideoSettings,
    data="A column of videos' paths, and one of texts",
    sources=("video",),
    adapt=adapt,
    variants=[{"live": True}, {"attention_regulariser": 0.05}],
)
STROKES_TO_TEXT = replace(
    SPEECH_TO_TEXT,
    name="strokes-to-text",
    summary="Reads handwriting from the pen's path.",
    data="A column of strokes, each a list of [x, y] points, and one of texts",
    sources=("strokes",),
    variants=[],
)
