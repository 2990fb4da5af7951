"""What a network did with its source, where that is not a decoder's attention."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqloom.data.batches import Batch
from seqloom.kernels.layout import Layout
from seqloom.models.decoders.turing import TuringDecoder
from seqloom.models.encoders.hops import MemoryNetwork
from seqloom.models.encoders.nested import NestedEncoder, parts_of
from seqloom.models.encoders.pooling import PooledEncoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.network import Network
from seqloom.pictures.insides import Document, Hops, Inside, Tape


def _watched(network: Network, encoder: Any, batch: Batch) -> list[np.ndarray]:
    seen: list[Tensor] = []
    encoder(network.embedding.known(batch.source), seen)
    return [weights.float().numpy(force=True) for weights in seen]


def self_attention(network: Network, batch: Batch) -> list[np.ndarray]:
    """[heads, S, S] for each layer of a Transformer's encoder."""
    encoder = getattr(network.encoder, "encoder", network.encoder)
    return (
        [w.swapaxes(0, 1) for w in _watched(network, encoder, batch)] if isinstance(encoder, TransformerEncoder) else []
    )


def inside_of(network: Network, batch: Batch, sources: list[str], outputs: list[str]) -> Inside | None:
    """`sources` and `outputs` name the tokens of the batch's one example."""
    encoder, decoder = network.encoder, network.decoder
    if isinstance(decoder, TuringDecoder):
        x = torch.cat([network.encode(batch.source).values, decoder.inputs(batch.inputs)])
        heads = decoder.run(x, Layout(np.array([len(x)])), decoder.blank(1))[0][2]
        return Tape(heads.float().numpy(force=True), sources, outputs)
    if batch.source.frames is not None or not isinstance(encoder, MemoryNetwork | PooledEncoder):
        return None
    seen, bounds = _watched(network, encoder, batch), list(pairwise(parts_of(batch.source)[0].offsets.tolist()))
    parts = [sources[start : end - 1] for start, end in bounds]  # less the mark that closes each
    if isinstance(encoder, MemoryNetwork):
        return Hops([*("".join(tokens).strip() for tokens in parts[:-1]), "⟨nothing⟩"], np.stack(seen))
    if not seen:
        return None
    words = [seen[0][start : end - 1] for start, end in bounds]
    return Document(parts, words, seen[1] if isinstance(encoder.encoder, NestedEncoder) else None)
