"""The most that this processor can multiply. Run as a script, it prints multiplications a second for one core."""

import json
import sys
import time
from functools import cache

from versus.arena import Arena


@cache
def ceiling(arena: Arena) -> dict[str, float]:
    """For "int8" and for "float", the faster of bfloat16 and float32."""
    script = f"import sys; sys.path.insert(0, {sys.path[0]!r}); from versus.ceilings import main; main()"
    one = json.loads(arena._replace(cores=1).run(sys.executable, "-c", script).output.splitlines()[-1])
    return {name: value * arena.cores for name, value in one.items()}


def main() -> None:
    import torch

    from seqloom.kernels.hardware import float_precision
    from seqloom.kernels.linear import PackedWeight, product

    x, weight = torch.randn(384, 2048), torch.randn(1024, 2048)
    packed, dtype = PackedWeight(weight, int8=True), getattr(torch, float_precision(x.device))
    a, b = x.to(dtype), weight.t().to(dtype)
    speeds = {}
    for name, multiply in {"int8": lambda: packed.apply(x), "float": lambda: product(a, b)}.items():
        times = []
        for _ in range(30):
            started = time.perf_counter()
            multiply()
            times.append(time.perf_counter() - started)
        speeds[name] = len(x) * weight.numel() / min(times)
    print(json.dumps(speeds))
