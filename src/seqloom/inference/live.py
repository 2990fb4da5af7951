"""Writing while a video's frames still arrive."""

import io
from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import torch
import torch.nn.functional as F

from seqloom.codecs.media.containers import read_frames
from seqloom.codecs.media.items import Item, Unreadable
from seqloom.codecs.media.medium import too_long
from seqloom.codecs.media.photos import pillow
from seqloom.codecs.media.video import Video
from seqloom.codecs.vocabulary import END, START
from seqloom.data.batches import Sequences, Tokens
from seqloom.errors import SeqloomError
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Piece
from seqloom.inference.stepper import NextToken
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

    def __init__(self, network: Any, rows: Iterator[np.ndarray]) -> None:
        self.network, self.rows, self.count = network, rows, 0
        self.recent: deque[np.ndarray] = deque(maxlen=network.encoder.embedding.reach + 1)
        self.states: list[Any] = []
        self.memory: Any = None

    def _read(self) -> bool:
        if (row := next(self.rows, None)) is None:
            return False
        self.recent.append(row)
        encoder, window = self.network.encoder, Sequences.of_frames(np.stack(self.recent), np.array([len(self.recent)]))
        x = encoder.embedding(window.tokens(self.network.device))[-1:]
        new, self.states = encoder.advance(x, Layout.singles(1), self.states)
        values = torch.cat([self.memory.values, new.values]) if self.count else new.values
        self.count += 1
        self.memory = Memory(values, Layout(np.array([self.count])))
        return True

    def start(self) -> tuple[NextToken, Any]:
        if not self._read():
            raise Unreadable("has no frames. Check it")
        return self.step(self.network.start(self.memory), np.arange(1), np.full(1, START))

    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[NextToken, Any]:
        decoder, inputs = self.network.decoder, Tokens(on(self.memory.values, tokens), Layout.singles(1))
        while True:
            decoded, after = decoder(inputs, state)
            if decoded.alignment[0, -1] < 0.5 or not self._read():
                return NextToken(self.network.head, decoded), after
            focus = F.pad(state.reading.focus, (0, 1), value=NEVER)
            state = state._replace(reading=decoder.attention.start(self.memory, False)._replace(focus=focus))


def comment(predictor: Predictor, video: Item | BinaryIO, threads: int) -> Iterator[Piece]:
    codec, medium, longest = predictor.codec, predictor.codec.reads, predictor.limits.longest
    assert isinstance(medium, Video)

    def rows() -> Iterator[np.ndarray]:
        file = io.BytesIO(video.read()) if isinstance(video, Item) else video
        for number, pixels in enumerate(read_frames(file, medium.rate, live=file is video)):
            if number == longest:
                raise too_long(f"{longest / medium.rate:.1f} s")
            yield medium.row(pillow().fromarray(pixels)).astype(medium.dtype)

    stepper, text = LiveStepper(predictor.network, rows()), ""
    tokens: list[int] = []
    chosen = steps(stepper, Beam(np.array([longest]), END, 1, 0))
    while len(tokens) < predictor.limits.for_outputs(np.array(stepper.count)):
        try:
            with Workers(predictor.device, threads), predictor.running():  # not across a yield, where other code runs
                tokens.append(int(next(chosen)[0]))
        except StopIteration:
            return
        except Unreadable as fault:
            raise SeqloomError(f"{video.label if isinstance(video, Item) else 'The stream'} {fault}.") from None
        before, text = text, codec.target.join(codec.spell(tokens))
        yield Piece(text[len(before) :], stepper.count / medium.rate)
