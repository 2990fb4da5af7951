"""Letting a model that is in training write outputs of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from seqloom.kernels import noise
from seqloom.kernels.hardware import autocast
from seqloom.models.network import Network


@contextmanager
def rolling(network: Network) -> Iterator[Network]:
    """The network as it decodes: no dropout or gradients, and the fast kernels. In float32, to stay on policy."""
    with torch.no_grad(), autocast(network.device, "float32"):
        yield network.frozen("float32")


def fresh_keys(count: int) -> np.ndarray:
    """Keys for a `Sampler`, from training's own stream."""
    return noise.generator().integers(2**64, size=count, dtype=np.uint64)
