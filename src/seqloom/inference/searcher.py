"""From decoding options and a batch of source ids to hypotheses."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Sequences
from seqloom.inference.decoding import Decoding
from seqloom.inference.graphed import GraphStepper, runs_as_graph
from seqloom.inference.jobs import Jobs, follow_rules
from seqloom.inference.replay import ReplayStepper, trace_of
from seqloom.inference.rescoring import best_words, scored_again, with_ctc
from seqloom.inference.stepper import FrameStepper, NetworkStepper, VectorStepper
from seqloom.kernels.layout import Layout
from seqloom.models.heads.frames import FrameHead
from seqloom.models.heads.slots import Ctc, Filled, PredictedLength
from seqloom.models.network import Network
from seqloom.models.parallel import ParallelNetwork
from seqloom.search import parallel
from seqloom.search.books import Books
from seqloom.search.drawing import Drawing
from seqloom.search.loop import Found, Hypothesis, Rule, Stepper, search


def find(network: Network, jobs: Jobs, decoding: Decoding, observe: Callable[[Books], Rule] | None = None) -> Found:
    """Each job's hypotheses, best first. `observe` may wrap the rule, to see what it does."""
    if isinstance(network, ParallelNetwork):
        return fill_slots(network, jobs, decoding)[0]
    d, limits = decoding, jobs.limits
    source, head = jobs.sources.tokens(network.device), network.head
    owners = None if len(jobs.owners) == len(jobs.sources) else jobs.owners
    if isinstance(head, FrameHead):
        noise = head.noise if d.noise is None else d.noise
        neatness = head.neatness if d.neatness is None else d.neatness
        drawing = Drawing(limits, END, jobs.keys, neatness, jobs.sources.lengths[jobs.owners] - 1, head.patience)
        drawn = search(FrameStepper(network, source, 0, owners, size=head.size, noise=noise, keys=jobs.keys), drawing)
        return scored_again(network, source, jobs.owners, drawn, 0) if noise else drawn
    memory = network.encode(source) if network.speller else None
    spelled = memory is not None and d.width > 1 and not (jobs.phrases or d.given - {"beam", "nbest", "mbr"})

    def run(rule: Books, capacity: int) -> Found:
        arguments = network, memory or source, capacity, owners, bool(d.coverage_penalty)
        if d.noise or d.soft:
            stepper: Stepper = VectorStepper(*arguments, always_soft=d.soft, noise=d.noise or 0, keys=jobs.keys)
        elif not d.coverage_penalty and (trace := trace_of(network)):
            stepper = ReplayStepper(trace, *arguments[:-1], limits.max())
        elif not (d.coverage_penalty or d.exhaustive or jobs.phrases) and runs_as_graph(network):
            stepper = GraphStepper(network, source, jobs.owners, d.width, int(limits.max()))
        else:
            stepper = NetworkStepper(*arguments)
        return search(stepper, observe(rule) if observe else rule)

    found = follow_rules(run, jobs, d, spelled)
    if memory is not None and spelled:
        return with_ctc(network, memory, found, d.length_penalty)
    return scored_again(network, memory or source, jobs.owners, found, d.length_penalty) if d.noise or d.soft else found


def fill_slots(network: ParallelNetwork, jobs: Jobs, decoding: Decoding, watch: bool = False) -> tuple[Found, Filled]:
    """Parallel decoding: one pass of the decoder, and each slot's best token."""
    memory, slots, scale = network.encode(jobs.sources.tokens(network.device)), network.slots, decoding.length_scale
    counts, predicted = slots.count(memory), isinstance(slots, PredictedLength)
    if predicted:  # the scale goes into the slots, of which the last is the end symbol's
        wanted = np.rint((counts - 1) * scale).astype(np.int64).clip(1) + 1
        counts = np.minimum(wanted, np.ceil(jobs.limits * max(scale, 1)).astype(np.int64))
    layout = Layout(counts)
    filled = network.fill(memory, network.decoder.start(memory, 0, watch), layout)
    log_probs = network.head.log_probs(filled.decoded)
    words, margins = best_words(log_probs)
    if predicted:
        margins, scale = np.where(layout.positions + 1 < wanted[layout.owners], 1, -1), 1
    read = parallel.collapsed if isinstance(slots, Ctc) else parallel.up_to_the_end
    pieces = ((words[start:end], margins[start:end]) for start, end in pairwise(layout.offsets.tolist()))
    found = [Hypothesis(tokens, 0, 0, finished) for tokens, finished in (read(w, m, scale) for w, m in pieces)]
    outputs = Sequences.of(h.written(END) for h in found)
    scores = zip(
        found, slots.log_likelihood(log_probs, filled, outputs).tolist(), outputs.lengths.tolist(), strict=True
    )
    return [[h._replace(score=s, ranking_score=s / n**decoding.length_penalty)] for h, s, n in scores], filled
