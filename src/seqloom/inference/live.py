"""Writing while a video's frames still arrive."""

import io
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import torch
import torch.nn.functional as F

from seqloom.codecs.media.containers import read_frames
from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import too_long
from seqloom.codecs.media.video import Video
from seqloom.codecs.vocabulary import END, START
from seqloom.data.batches import Tokens
from seqloom.errors import SeqloomError
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Piece
from seqloom.inference.stepper import NextToken
from seqloom.inference.streaming import CausalReader, Stream
from seqloom.kernels.layout import Layout, on
from seqloom.kernels.workers import Workers
from seqloom.models.attention.focus import NEVER
from seqloom.models.interfaces import Memory
from seqloom.search.beam import Beam
from seqloom.search.loop import steps


class LiveStepper:
    """One hypothesis, on a memory that grows. The encoder must be causal and the attention monotonic.

    That attention always stops at the last row that it has. So a step that stops there is taken again with one more
    frame, until it stops earlier or the video is over. The result is that of decoding the whole video at once.
    """

    def __init__(self, predictor: Predictor, frames: Iterator[np.ndarray]) -> None:
        self.network: Any = predictor.engine.network
        self.frames, self.reader = frames, CausalReader(predictor)
        self.memory: Any = None

    def _read(self) -> bool:
        if (frame := next(self.frames, None)) is None:
            return False
        new = self.reader(frame).values
        values = new if self.memory is None else torch.cat([self.memory.values, new])
        self.memory = Memory(values, Layout(np.array([len(values)])))
        return True

    def start(self) -> tuple[NextToken, Any]:
        if not self._read():
            raise SeqloomError("The video has no frames. Check it.")
        return self.step(self.network.start(self.memory), np.arange(1), np.full(1, START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        decoder, inputs = self.network.decoder, Tokens(on(self.memory.values, tokens), Layout.singles(1))
        while True:
            decoded, after = decoder(inputs, state)
            if decoded.alignment[0, -1] < 0.5 or not self._read():
                return NextToken(self.network.head, decoded), after
            focus = F.pad(state.reading.focus, (0, 1), value=NEVER)
            state = state._replace(reading=decoder.attention.start(self.memory, False)._replace(focus=focus))


def _frames(video: Item | BinaryIO, rate: float, most: float = math.inf) -> Iterator[np.ndarray]:
    try:
        file = io.BytesIO(video.read()) if isinstance(video, Item) else video
        for number, pixels in enumerate(read_frames(file, rate, live=file is video)):
            if number == most:
                raise too_long(f"{most / rate:.1f} s")
            yield pixels
    except Unreadable as fault:
        raise SeqloomError(f"{video.label if isinstance(video, Item) else 'The stream'} {fault}.") from None


def comment(predictor: Predictor, video: Item | BinaryIO, threads: int) -> Iterator[Piece]:
    codec, medium, longest = predictor.codec, predictor.codec.reads, predictor.limits.longest
    assert isinstance(medium, Video)
    stepper, text = LiveStepper(predictor, _frames(video, medium.rate, longest)), ""
    tokens: list[int] = []
    chosen = steps(stepper, Beam(np.array([longest]), END, 1, 0))
    while len(tokens) < predictor.limits.for_outputs(np.array(stepper.reader.count)):
        # Not across the yield, where other code runs.
        with Workers(predictor.engine.device, threads), predictor.engine.running():
            if (token := next(chosen, None)) is None:
                return
        tokens.append(int(token[0]))
        before, text = text, codec.target.join(codec.spell(tokens))
        yield Piece(text[len(before) :], stepper.reader.count / medium.rate)


def running_labels(predictor: Predictor, video: Item | BinaryIO, threads: int) -> Iterator[Piece]:
    """A tagger's label for each frame, for as long as they come."""
    stream, medium = Stream(predictor), predictor.codec.reads
    assert isinstance(medium, Video)
    for number, frame in enumerate(_frames(video, medium.rate)):
        with Workers(predictor.engine.device, threads):
            label = stream(frame)
        yield Piece(predictor.codec.target.separator * (number > 0) + label, (number + 1) / medium.rate)
