"""The processor that numba compiles for, and the options that every compiled function shares."""

import hashlib
import logging
from functools import cache
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys

_listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))
SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()

_compiler = event.TimingListener()
event.register("numba:compile", _compiler)


def compiling_seconds() -> float:
    """That this process has spent on kernels which were not on disk."""
    return _compiler.duration if _compiler.done else 0.0


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first set up its whole compiler, which takes longer than a small prediction."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """Numba's own misses an upgrade that changes only a function which the kernel calls in another file."""
        return *super()._index_key(signature, codegen), SOURCES


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger("seqloom").warning(
        "No folder can keep the compiled kernels, so every start is slow. Set NUMBA_CACHE_DIR to a writable one."
    )


def compiled(function: Any) -> Any:
    """A kernel that Python calls. It is compiled once and kept on disk."""
    kernel = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        kernel._cache = _Cache(function)
    except RuntimeError:
        _warn_of_no_cache()
    return kernel


# Functions that only other compiled functions call need no Python wrapper, which is slow to compile. Those that
# make no arrays need no reference counts either, which are slow to run.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner = njit(**_INNER)
helper = njit(_nrt=False, **_INNER)
inlined = njit(_nrt=False, forceinline=True, **_INNER)
