"""A network as functions of tensors alone, which a CUDA graph or an ONNX export can record."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from seqloom.data.batches import Tokens
from seqloom.kernels.padded import Padded
from seqloom.kernels.pool import FixedPool, Pool
from seqloom.models.decoders.pointer import Pointer
from seqloom.models.decoders.recurrent import RecurrentDecoder
from seqloom.models.decoders.transformer import TransformerDecoder
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.encoders.transformer import TransformerEncoder
from seqloom.models.interfaces import Decoded, reorder
from seqloom.models.layers import Embedding
from seqloom.models.network import Network


def takes_padding(network: Network) -> bool:
    """Whether all its parts work on a `Padded` layout: the Transformer's and the recurrent ones, from text to text."""
    encoder = network.encoder
    decoder = network.decoder.decoder if isinstance(network.decoder, Pointer) else network.decoder
    return (
        type(network) is Network
        and type(encoder) in (TransformerEncoder, RecurrentEncoder)
        and type(decoder) in (TransformerDecoder, RecurrentDecoder)
        and all(isinstance(part.embedding, Embedding) for part in (encoder, decoder))
    )


def mapped(state: Any, tensor: Callable[[Tensor], Any], pool: Callable[[Pool], Pool]) -> Any:
    """A decoder's state, with each tensor and each pool replaced, always in the same order."""
    if isinstance(state, tuple | list):
        return getattr(state, "_make", type(state))([mapped(part, tensor, pool) for part in state])
    return tensor(state) if isinstance(state, Tensor) else pool(state) if isinstance(state, Pool) else state


def tensors_of(state: Any) -> list[Tensor]:
    """Those of a state, with the rows of the pools that grow."""
    found: list[Any] = []

    def note(pool: Pool) -> Pool:
        found.extend([] if isinstance(pool, FixedPool) else [pool.rows])
        return pool

    mapped(state, found.append, note)
    return found


def step(network: Network, state: Any, parents: Any, tokens: Tensor) -> tuple[Decoded, Any]:
    """Make hypothesis i by adding `tokens[i]` to the hypothesis `parents[i]`."""
    return network.decoder(Tokens(tokens, Padded(torch.ones_like(tokens), 1)), reorder(state, parents))
