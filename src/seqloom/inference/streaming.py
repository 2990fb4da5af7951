"""Reading a source one word or frame at a time, at a cost that does not grow."""

import logging
from collections import deque
from typing import Any

import numpy as np

from seqloom.codecs.media.photos import pillow
from seqloom.codecs.media.video import Video
from seqloom.codecs.vocabulary import START
from seqloom.data.batches import Sequences, Tokens
from seqloom.errors import SeqloomError
from seqloom.inference.predictor import Predictor
from seqloom.kernels.layout import Layout, on
from seqloom.models.interfaces import Memory


class CausalReader:
    """Keeps a causal encoder's states, and the few frames that its front still looks back at."""

    def __init__(self, predictor: Predictor) -> None:
        self.codec, self.network, self.count = predictor.codec, predictor.engine.network, 0
        self.encoder: Any = predictor.engine.network.encoder
        front = getattr(self.encoder, "embedding", None)
        self.recent: deque[np.ndarray] = deque(maxlen=getattr(front, "reach", 0) + 1)
        self.states: list[Any] = []

    def __call__(self, given: Any) -> Memory:
        """The memory's new row, for a word, or for a frame as a Pillow image or an array of bytes."""
        medium, encoder = self.codec.reads, self.encoder
        if isinstance(medium, Video):
            picture = pillow().fromarray(given) if isinstance(given, np.ndarray) else given
            self.recent.append(medium.row(picture.convert("RGB")).astype(medium.dtype))
            window = Sequences.of_frames(np.stack(self.recent), np.array([len(self.recent)]))
            x = encoder.embedding(window.tokens(self.network.device))[-1:]
        else:
            if not isinstance(given, str) or self.codec.structure.cut(given) != [given] or not 0 < len(given) <= 1000:
                raise SeqloomError(f"A stream takes one word at a time, of up to 1,000 characters, not {given!r:.40}.")
            (encoded,) = self.codec.encode_sources([(given,)])
            if encoded.unknown:
                logging.getLogger("seqloom").warning("%r: never seen in training: %r.", given, [*encoded.unknown])
            word = Sequences.of([encoded.ids]).tokens(self.network.device)
            x, encoder = encoder.codes(self.network.embedding.known(word))[0], encoder.outer
        memory, self.states = encoder.advance(x, Layout.singles(1), self.states)
        self.count += 1
        return memory


class Stream:
    """Call it with each word or frame for its tag. The tags are those of greedy search on the whole sequence."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.read, self.last = predictor, CausalReader(predictor), np.full(1, START)

    def __call__(self, given: Any) -> str:
        network = self.predictor.engine.network
        with self.predictor.engine.running():
            memory = self.read(given)
            decoded, _ = network.decoder(Tokens(on(memory.values, self.last), memory.layout), network.start(memory))
            self.last = network.head.top(decoded, 1)[1][0].astype(np.int64)
        return self.predictor.codec.decode(self.last.tolist())
