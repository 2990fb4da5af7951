"""The processor that numba compiles for, and the options that every compiled function shares."""

from typing import Any

from numba import config, njit
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys

_listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))


class _Cache(FunctionCache):
    """Numba's own would first set up its whole compiler, which takes longer than a small prediction."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compiled(function: Any) -> Any:
    """A kernel that Python calls. It is compiled once and kept on disk."""
    kernel = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    kernel._cache = _Cache(function)
    return kernel


# Functions that only other compiled functions call need no Python wrapper, which is slow to compile. Those that
# make no arrays need no reference counts either, which are slow to run.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner = njit(**_INNER)
helper = njit(_nrt=False, **_INNER)
inlined = njit(_nrt=False, forceinline=True, **_INNER)
