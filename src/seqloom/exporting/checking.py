"""Holding an export against the network that it came from."""

from collections.abc import Sequence

import numpy as np
import torch

from seqloom.codecs.codec import Codec
from seqloom.codecs.vocabulary import END, FIRST_PIECE
from seqloom.data.batches import Pairs, Sequences
from seqloom.errors import SeqloomError
from seqloom.models.network import Network

TOLERANCE = 1e-3  # on a token's log-probability


def random_pairs(codec: Codec, lengths: np.ndarray) -> Pairs:
    random, tops = np.random.default_rng(0), (codec.vocabulary.size, codec.vocabulary.output_size)
    sides = ([[*random.integers(FIRST_PIECE, top, [n]), END] for n in lengths] for top in tops)
    return Pairs(Sequences.of(next(sides)), Sequences.of(next(sides)))


def check_scores(network: Network, pairs: Pairs, scores: Sequence[float], runtime: str) -> None:
    with torch.no_grad():
        ours = network.log_likelihood(pairs.batch(network.device)).numpy(force=True)
    gap = (abs(ours - scores) / pairs.targets.lengths).max()
    if not gap <= TOLERANCE:
        raise SeqloomError(
            f"The exported model's scores differ from the original's by {gap:.2g} a token, so nothing was written. "
            f"Try the latest {runtime}."
        )
