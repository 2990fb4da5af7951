"""Recording the kernels that a model calls, so that one numba call can replay them all.

A decoding step on a few rows is dozens of tiny calls, and Python's cost for each would dominate it. So the model's
own `forward` runs once on `Traced` rows. They hold no numbers: each kernel that gets them notes itself on their tape.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seqloom.kernels.cpu.replay import Op


class Tape:
    """Calls in the form that `cpu.replay` describes."""

    def __init__(self) -> None:
        self.calls: list[list[int]] = []
        self.constants: list[np.ndarray] = []  # the calls hold their addresses, so they must stay alive
        self.free: dict[int, list[int]] = defaultdict(list)  # registers that nothing refers to any more, by width
        self.columns = self.stores = 0

    def register(self, width: int) -> "Traced":
        if not self.free[width]:
            self.free[width].append(self.columns)
            self.columns += width
        return Traced(self, self.free[width].pop(), width)

    def note(self, op: Op, out: "Traced", *rows: "Traced | None", number: int = 0, arrays: Any = ()) -> "Traced":
        registers = [(each.column, each.width) if each else (0, 0) for each in (out, *rows, None, None)[:3]]
        places = [(0, 0, 0) if a is None else (a.ctypes.data, *a.shape[:2]) for a in (*arrays, None, None, None)[:3]]
        self.constants += [a for a in arrays if a is not None]
        self.calls.append([op, number, *(value for part in (*registers, *places) for value in part)])
        return out

    def program(self) -> np.ndarray:
        return np.array(self.calls, np.int64)


class Kept(NamedTuple):
    """Stands for keys and values: in this store of the hypotheses' past, or of their sources."""

    store: int
    past: bool


class Traced:
    """Stands for rows [N, width] that a replay will work out; or with no width, for the token ids."""

    def __init__(self, tape: Tape, column: int = 0, width: int = 0) -> None:
        self.tape, self.column, self.width = tape, column, width

    def __del__(self) -> None:
        self.tape.free[self.width].append(self.column)  # reusing registers keeps a replay in the processor's cache

    def _then(self, op: Op, width: int, other: "Traced | None" = None, **details: Any) -> Any:
        return self.tape.note(op, self.tape.register(width), self, other, **details)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        x = arguments[0]
        if function is F.embedding:
            return x._then(Op.LOOK_UP, arguments[1].shape[1], arrays=[arguments[1].numpy()])
        if function is F.layer_norm:
            return x._then(Op.NORM, x.width, arrays=[torch.stack([options["weight"], options["bias"]]).numpy()])
        return NotImplemented

    def to(self, dtype: torch.dtype) -> "Traced":
        return self

    def add(self, other: "Traced", alpha: float) -> Tensor:
        return self._then(Op.ADD, self.width, other, arrays=[np.full((1, 1), alpha, np.float32)])

    def sinusoids(self, width: int) -> Tensor:
        return self._then(Op.SINUSOIDS, width)

    def project(self, weight: Any, norm: np.ndarray | None, relu: bool, residual: Any) -> Tensor:
        return self._then(Op.PROJECT, weight.size, residual, number=relu, arrays=[weight.panels, weight.columns, norm])

    def turn(self) -> Any:
        return self.tape.note(Op.TURN, self)

    def keep(self, past: bool = True) -> Any:
        self.tape.note(Op.KEEP, self, number=self.tape.stores)
        self.tape.stores += 1
        return Kept(self.tape.stores - 1, past)

    def attend(self, pairs: Any, width: int) -> Tensor:
        if pairs is self:
            return self._then(Op.ATTEND_SELF, width)
        return self._then(Op.ATTEND_PAST if pairs.past else Op.ATTEND_SOURCE, width, number=pairs.store)

    def give(self) -> None:
        """Make these rows the replay's result."""
        self.tape.note(Op.GIVE, self)
