"""What the machine can do, and so which device, precision and kernel variant to use."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from seqloom.errors import SeqloomError, unknown
from seqloom.kernels.cpu.dots import FAST_INT8
from seqloom.kernels.cpu.simd import LANES
from seqloom.kernels.cpu.target import FEATURES
from seqloom.kernels.threads import check_threads

Precision = Literal["float32", "bfloat16", "int8"]

# MKL takes a slow path on AMD processors (the only ones with SSE4a); oneDNN does not.
ONEDNN_FLOAT32 = "sse4a" in FEATURES and torch.backends.mkldnn.is_available()
NOTHING = np.empty((0, 0), np.float32)  # stands for an argument that a numba kernel should leave out

_graphs = os.environ.get("SEQLOOM_KERNELS") == "graphs"
_fast_allowed = os.environ.get("SEQLOOM_KERNELS") not in ("reference", "graphs")


class _Mode(threading.local):
    int8 = False


_mode = _Mode()


def is_fast(x: Tensor, *widths: int) -> bool:
    """Whether the numba variants can take `x`, for rows of these widths."""
    return _fast_allowed and x.is_cpu and x.dtype is not torch.float64 and math.gcd(LANES, *widths) == LANES


def uses_graphs() -> bool:
    return _graphs


@contextmanager
def reference_kernels(graphs: bool = False) -> Iterator[None]:
    """Run the plain PyTorch references, in every thread; and where they fit, in `graphs`, on any device."""
    global _fast_allowed, _graphs
    before, _fast_allowed, _graphs = (_fast_allowed, _graphs), False, graphs
    try:
        yield
    finally:
        _fast_allowed, _graphs = before


def array(x: Tensor) -> np.ndarray:
    """A contiguous tensor's memory, as the numba kernels take it: bfloat16 goes as uint16."""
    if x.dtype is torch.bfloat16:
        return x.detach().view(torch.uint16).numpy()
    return (x.detach() if x.requires_grad else x).numpy()


def compute_dtype(x: Tensor) -> torch.dtype:
    """The type in which to multiply `x`: autocast's if that is on, else its own."""
    kind = x.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype


@contextmanager
def autocast(device: torch.device, precision: str) -> Iterator[None]:
    """Within this block, and this thread, layers that are not packed multiply in this precision."""
    before, _mode.int8 = _mode.int8, precision == "int8"
    try:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16", cache_enabled=False):
            yield
    finally:
        _mode.int8 = before


def trains_int8(x: Tensor, *widths: int) -> bool:
    return _mode.int8 and is_fast(x, *widths)


def choose_device(name: str | None) -> torch.device:
    """The named device, or with none a GPU if there is one."""
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    known = ["auto", "cpu", *(["cuda"] if torch.cuda.is_available() else [])]
    known += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in known:
        raise SeqloomError(f"PyTorch finds no device {name!r} on this machine. Choose from: {', '.join(known)}.")
    return torch.device(name)


def choose_threads(count: int | None) -> int:
    return check_threads(count) or torch.get_num_threads()


def float_precision(device: torch.device) -> Precision:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    native = "avx512bf16" in FEATURES and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return "bfloat16" if native and torch.backends.mkldnn.is_available() else "float32"


def training_precision(device: torch.device, name: str = "auto", coarse: bool = True) -> Precision:
    """The named precision, or the fastest: int8 if the model can bear `coarse` products and AMX cannot beat it."""
    if name != "auto":
        return decoding_precision(device, name)
    int8 = coarse and decoding_precision(device) == "int8" and "amx-bf16" not in FEATURES
    return "int8" if int8 else float_precision(device)


def float_dtype(device: torch.device, precision: str) -> torch.dtype:
    """For the products that int8 is too coarse for."""
    narrow = (float_precision(device) if precision == "int8" else precision) == "bfloat16"
    return torch.bfloat16 if narrow else torch.float32


def decoding_precision(device: torch.device, name: str | None = None) -> Precision:
    """The named precision, or with none the fastest that the device has."""
    if name in (None, "auto"):
        if device.type == "cuda":
            return float_precision(device)
        return "int8" if FAST_INT8 and _fast_allowed else "float32"
    if name == "int8" and device.type != "cpu":
        raise SeqloomError("int8 runs on the CPU only. Add --device cpu, or choose the precision bfloat16.")
    for precision in get_args(Precision):
        if name == precision:
            return precision
    raise unknown("precision", name, ["auto", *get_args(Precision)])


def nominal_speed(device: torch.device, precision: str, threads: int) -> float:
    """Roughly how many operations a second training gets done.

    It follows from the kind of hardware and is never timed, so that the same command on the same machine
    always chooses the same model.
    """
    if device.type == "cuda":
        return 5e12
    core = 200e9 if precision == "bfloat16" else 90e9 if "avx512f" in FEATURES else 55e9
    if precision == "int8":
        core = 260e9 if "avx512vnni" in FEATURES else 150e9 if FAST_INT8 else core
    return core * min(threads, 2) * max(1, threads / 2) ** 0.7


def row_multiple(device: torch.device, precision: str) -> int:
    """What a training batch's rows should be a multiple of. oneDNN compiles a kernel for each new shape."""
    return 32 if device.type == "cpu" and (precision != "float32" or ONEDNN_FLOAT32) else 1
