"""A network as two ONNX graphs, traced from its own code: one reads the sources, and one makes a step."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqloom.codecs.codec import Codec
from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Pairs, Sequences, Tokens
from seqloom.errors import SeqloomError, require
from seqloom.exporting.checking import check_scores, random_pairs
from seqloom.inference.decoding import Decoding
from seqloom.inference.exported import NEXT, OnnxEngine
from seqloom.inference.jobs import Jobs
from seqloom.kernels.hardware import reference_kernels
from seqloom.kernels.padded import Padded
from seqloom.kernels.pool import Pool
from seqloom.models import graphs
from seqloom.models.encoders.recurrent import RecurrentEncoder
from seqloom.models.heads.copy import CopyHead
from seqloom.models.layers import Recurrent
from seqloom.models.network import Network

OPERATORS = {"rnn": ("RNN", [0]), "gru": ("GRU", [1, 0, 2]), "lstm": ("LSTM", [0, 3, 1, 2])}  # and their gates' order


class _Native(nn.Module):
    """An encoder's recurrent layer as ONNX's own operator: a trace would unroll its loop for one length."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.operator, order = OPERATORS[layer.cell]
        parts = layer.gates.weight, layer.recurrent, layer.gates.bias
        w, r, b = (part.unflatten(0, (-1, layer.size))[order].flatten(0, 1)[None] for part in parts)
        self.w, self.r, self.b = (nn.Buffer(part) for part in (w, r, torch.cat([b, 0 * b], 1)))
        self.options = {"hidden_size": layer.size, "direction": "reverse" if layer.reverse else "forward"}
        self.options |= {"linear_before_reset": 1} if layer.cell == "gru" else {}

    def forward(self, x: Tensor, layout: Padded, state: None = None) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        inputs = layout.pad(x).transpose(0, 1), self.w, self.r, self.b, layout.lengths.int()
        last = 1, layout.count, self.options["hidden_size"]
        out, hidden = torch.onnx.ops.symbolic_multi_out(
            self.operator, inputs, self.options, dtypes=[x.dtype] * 2, shapes=[(layout.steps, *last), last]
        )
        return layout.pack(out[:, 0].transpose(0, 1)), (hidden[0], hidden[0])


class _Function(nn.Module):
    def __init__(self, network: Network, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, *tensors: Tensor) -> Any:
        return self.function(self.network, *tensors)


@contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch's exporter reports on its own workings, and the check afterwards says what matters."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _traced(function: _Function, examples: Sequence[Sequence[Tensor]], inputs: list[str], outputs: list[str]) -> bytes:
    """A size is left open where the two `examples` differ in it."""
    shapes = tuple(
        {axis: torch.export.Dim.DYNAMIC for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]}
        for a, b in zip(*examples, strict=True)
    )
    given = tuple(x.clone() for x in examples[0])
    try:
        program: Any = torch.onnx.export(
            function.eval(), given, input_names=inputs, output_names=outputs, dynamic_shapes=(shapes,), verbose=False
        )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip()[:400]
        raise SeqloomError(f"PyTorch cannot trace this model for all sizes, so nothing was written: {cause}") from error
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    for part in (program.model.graph, *program.model.graph.inputs, *program.model.graph.initializers.values()):
        part.metadata_props.clear()
    return program.model_proto.SerializeToString()


def _with_rows(rows: Tensor) -> Pool:
    pool = Pool(0)
    pool.rows, pool.used = rows, rows.shape[0]
    return pool


def _start(network: Network, ids: Tensor, lengths: Tensor) -> Any:
    state = network.start(Tokens(ids.flatten(), Padded(lengths, ids.shape[1])))
    return graphs.mapped(state, torch.clone, lambda _: _with_rows(torch.zeros(0, 2 * network.embedding.width)))


def _graphs(network: Network) -> list[bytes]:
    sources, steps = [], []
    for count, length, hypotheses, time in ((2, 11, 5, 3), (3, 13, 7, 4)):
        sources.append((torch.full((count, length), END), torch.full([count], length)))
        state, fed = _start(network, *sources[-1]), (torch.zeros(hypotheses).long(), torch.full([hypotheses], END))
        for _ in range(time):
            state = graphs.step(network, state, *fed)[1]
        steps.append((*fed, *graphs.tensors_of(state)))
    after = graphs.tensors_of(graphs.step(network, state, *fed)[1])
    changing = [number for number, x in enumerate(after) if x is not steps[-1][2 + number]]
    names = [f"state_{number}" for number in range(len(after))]

    def step(network: Network, parents: Tensor, tokens: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        given = iter(tensors)
        before = graphs.mapped(state, lambda _: next(given), lambda _: _with_rows(next(given)))
        decoded, after = graphs.step(network, before, parents, tokens)
        return network.head.log_probs(decoded), *(graphs.tensors_of(after)[number].clone() for number in changing)

    outputs = ["log_probs", *(NEXT + names[number] for number in changing)]
    stepping = _traced(_Function(network, step), steps, ["parents", "tokens", *names], outputs)
    if isinstance(encoder := network.encoder, RecurrentEncoder):
        encoder.forwards, encoder.backwards = (
            nn.ModuleList(_Native(layer) for layer in layers if isinstance(layer, Recurrent))
            for layers in (encoder.forwards, encoder.backwards)
        )
    start = _Function(network, lambda *given: tuple(graphs.tensors_of(_start(*given))))
    return [_traced(start, sources, ["ids", "lengths"], names), stepping]


def convert(network: Network, codec: Codec, longest: int) -> list[bytes]:
    """The graphs, checked against the `network` at other lengths and batch sizes than they were traced with."""
    for module in ("onnxscript", "onnxruntime"):
        require(module, "This export", "onnxscript onnxruntime", "onnx")
    with reference_kernels(), torch.no_grad(), _quietly():
        made = _graphs(copy.deepcopy(network).cpu().requires_grad_(False))
    engine = OnnxEngine(made, 0, isinstance(network.head, CopyHead), 1)
    for lengths in ([1], [40, 1, 7, 2, 90, 23]):
        pairs = random_pairs(codec, np.minimum(lengths, longest - 1))
        check_scores(network, pairs, engine.log_likelihood(pairs), "onnxruntime")
    owners = np.arange(len(pairs.sources))
    found = engine.find(Jobs(pairs.sources, owners, owners + 3, owners), Decoding(beam=3, nbest=3))
    outputs = Sequences.of(h.written(END) for each in found for h in each)
    sources = pairs.sources.take(owners.repeat([len(each) for each in found]))
    check_scores(network, Pairs(sources, outputs), [h.score for each in found for h in each], "onnxruntime")
    return made
