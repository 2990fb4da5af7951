"""The processor that numba compiles for, and the options that every compiled function shares."""

from numba import config, njit
from numba.core.codegen import get_host_cpu_features

_listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))

compiled = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
# For functions that only other compiled functions call, and that make no arrays. They need no Python wrapper,
# which is slow to compile, and no reference counts, which are slow to run.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
helper = njit(**_INNER)
inlined = njit(forceinline=True, **_INNER)
