"""The Neural Turing machine (Graves et al. 2014): a recurrent cell whose state holds a tape."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqloom.data.batches import Tokens
from seqloom.kernels.layout import Layout
from seqloom.models.interfaces import Decoded, Decoder, Memory, scan
from seqloom.models.layers import Embedding, Linear, Norm, Readout, Recurrent


class Machine(NamedTuple):
    tape: Tensor  # [B, size, slots]
    heads: Tensor  # [B, 2, slots]: where the writing and the reading head stand
    read: Tensor  # [B, size]
    controller: Any


def address(tape: Tensor, before: Tensor, keys: Tensor, strength: Tensor, moving: Tensor | None) -> Tensor:
    """The heads' weights [B, heads, slots]: softmax(strength cos(key, slot)) by content.

    Then, given `moving` [B, heads, 5]: a gate mixes those with the weights `before`, a circular shift by -1, 0 or 1
    moves them, and a power sharpens them, in log space.
    """
    lengths = (tape.square().sum(1, keepdim=True) + 1e-4).rsqrt()
    weights = ((F.normalize(keys, dim=2) * F.softplus(strength)) @ tape * lengths).softmax(2)
    if moving is None:
        return weights
    gate, shifts, power = moving.split([1, 3, 1], 2)
    weights, (left, stay, right) = torch.lerp(before, weights, gate.sigmoid()), shifts.softmax(2).split(1, 2)
    weights = (stay * weights).addcmul(left, weights.roll(-1, 2)).addcmul(right, weights.roll(1, 2))
    return ((weights + 1e-10).log() * (1 + F.softplus(power))).clamp(min=-60).softmax(2)


def write(tape: Tensor, weights: Tensor, erase: Tensor, add: Tensor) -> Tensor:
    """Erase, then add: M (1 - w e) + w a, for `weights` [B, 1, slots] and vectors [B, size, 1]."""
    return tape.addcmul(weights, add.addcmul(tape, erase, value=-1))


class TuringDecoder(Decoder):
    """One machine reads the source, and goes on to write the target. Without `feedback`, as in the paper, it does
    not see what it has written.

    Its controller gets the input and what was last read. The tape starts near zero, with both heads on its first slot.
    """

    recurrent = True

    def __init__(
        self, embedding: Embedding, controller: str, slots: int, size: int, by_location: bool, feedback: bool
    ) -> None:
        super().__init__()
        width = embedding.width
        self.embedding, self.slots, self.size = embedding, slots, size
        self.by_location, self.feedback = by_location, feedback
        forgetful = controller == "feed-forward"
        self.controller: Any = (
            Linear(width + size, 2 * width, bias=True, relu=True)
            if forgetful
            else Recurrent(controller, width + size, width)
        )
        inner = width * (1 + forgetful)
        self.commands = Readout(inner, 2 * (size + 1 + 5 * by_location) + 2 * size, gain=2)
        self.writing = nn.Parameter(torch.randn(width))  # added to the inputs once the source is over
        self.output, self.norm = Linear(inner + size, width), Norm(width)

    def _step(self, x: Tensor, machine: Machine) -> tuple[tuple[Tensor, ...], Machine]:
        x, state, size = torch.cat([x, machine.read], 1), machine.controller, self.size
        out, state = self.controller(x, Layout.singles(len(x)), state) if state else (self.controller(x).float(), None)
        commands = self.commands(out).clamp(-20, 20)
        erase, add, aims = commands.split([size, size, commands.shape[1] - 2 * size], 1)
        keys, strength, moving = aims.view(len(x), 2, -1).split([size, 1, 5 * self.by_location], 2)
        with torch.autocast(x.device.type, enabled=False):
            heads = address(machine.tape, machine.heads, keys, strength, moving if self.by_location else None)
            writing, reading = heads.split(1, 1)
            tape = write(machine.tape, writing, erase.sigmoid()[..., None], add.tanh()[..., None])
            read = (tape * reading).sum(2)
        return (out, read, heads), Machine(tape, heads, read, state)

    def blank(self, count: int) -> Machine:
        zeros = self.writing.new_zeros
        heads, state = F.pad(1 + zeros(count, 2, 1), (0, self.slots - 1)), zeros(count, len(self.writing))
        recurrent = isinstance(self.controller, Recurrent)
        return Machine(
            zeros(count, self.size, self.slots) + 1e-6,
            heads,
            zeros(count, self.size),
            (state, state) if recurrent else None,
        )

    def run(self, x: Tensor, layout: Layout, machine: Machine) -> tuple[list[Tensor], Machine]:
        """For each row of `x`: the controller's output, what was read, and the heads' weights."""
        padded, machine = scan(self._step, layout.pad(x), layout.lengths, machine)
        return [*map(layout.pack, padded)], machine

    def inputs(self, written: Tokens) -> Tensor:
        return self.embedding(written, self.writing) if self.feedback else self.writing.expand(len(written.ids), -1)

    def start(self, memory: Memory, capacity: int, watch: bool) -> Machine:
        return self.run(memory.values, memory.layout, self.blank(len(memory.layout)))[1]

    def forward(self, inputs: Tokens, state: Machine) -> tuple[Decoded, Machine]:
        (out, read, _), state = self.run(self.inputs(inputs), inputs.layout, state)
        return Decoded(self.norm(self.output(torch.cat([out, read], 1)))), state
