"""The processor that numba compiles for, and the options that every compiled function shares."""

from numba import config, njit
from numba.core.codegen import get_host_cpu_features

_listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))

compiled = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
# Functions that only other compiled functions call need no Python wrapper, which is slow to compile. Those that
# make no arrays need no reference counts either, which are slow to run.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner = njit(**_INNER)
helper = njit(_nrt=False, **_INNER)
inlined = njit(_nrt=False, forceinline=True, **_INNER)
