"""The kernels, compiled for lesser processors than this one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from seqloom.kernels.cpu.target import FEATURES

AVX2 = "+sse4.2,+avx,+avx2,+fma"
TARGETS = {
    "no vector extensions, the code that Arm gets": ("generic", "", "float32"),
    "AVX2": ("haswell", AVX2, "int8"),
    "AVX-512 without VNNI": ("skylake-avx512", AVX2 + ",+avx512f,+avx512bw,+avx512vl,+avx512dq", "int8"),
}
SCRIPT = """
import sys, pytest, torch
from seqloom.kernels.hardware import decoding_precision, float_precision
assert (float_precision(torch.device("cpu")), decoding_precision(torch.device("cpu"))) == ("float32", sys.argv[1])
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


@pytest.mark.parametrize("target", TARGETS)
def test_kernels_are_right_on(target):
    name, features, precision = TARGETS[target]
    if not {feature[1:] for feature in features.split(",") if feature} <= FEATURES:
        pytest.skip(f"this processor cannot run code for {target}")
    if target == "AVX2" and not FEATURES & {"avx512f", "avxvnni"}:
        pytest.skip("this processor has no more than that, so test_kernels.py runs the same code")
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    chosen = "not bfloat16" if name == "generic" else "int8 or top_k"
    command = [sys.executable, "-c", SCRIPT, precision, Path(__file__).with_name("test_kernels.py"), "-k", chosen]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
