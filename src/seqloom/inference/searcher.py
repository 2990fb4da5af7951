"""From decoding options and a batch of source ids to hypotheses."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Pairs, Sequences
from seqloom.inference.decoding import Decoding
from seqloom.inference.stepper import NetworkStepper, VectorStepper
from seqloom.kernels.layout import Layout
from seqloom.kernels.softmax import best_of
from seqloom.models.heads.slots import Ctc, Filled, PredictedLength
from seqloom.models.network import Network
from seqloom.models.parallel import ParallelNetwork
from seqloom.search import parallel
from seqloom.search.beam import Beam, Coverage
from seqloom.search.books import Books
from seqloom.search.constraints import Constraints
from seqloom.search.exhaustive import MOST_PREFIXES, Exhaustive
from seqloom.search.loop import Hypothesis, Rule, search
from seqloom.search.sampling import Sampler

Found = list[list[Hypothesis]]


@dataclass
class Jobs:
    """Outputs to find. Several may have one source, which is then encoded only once."""

    sources: Sequences
    owners: np.ndarray  # [B]: each job's source
    limits: np.ndarray  # [B]: the most tokens, end symbol included
    keys: np.ndarray  # [B]: of its random numbers
    forced: np.ndarray | None = None  # as in `Constraints`


def find(network: Network, jobs: Jobs, decoding: Decoding, observe: Callable[[Books], Rule] | None = None) -> Found:
    """Each job's hypotheses, best first. `observe` may wrap the rule, to see what it does."""
    if isinstance(network, ParallelNetwork):
        return fill_slots(network, jobs, decoding)[0]
    d, limits, constraints = decoding, jobs.limits, Constraints(jobs.forced, decoding.no_repeat)

    def run(rule: Books, capacity: int) -> Found:
        owners = None if len(jobs.owners) == len(jobs.sources) else jobs.owners
        arguments = network, jobs.sources.tokens(network.device), capacity, owners, bool(d.coverage_penalty)
        if d.noise or d.soft:
            stepper: NetworkStepper = VectorStepper(*arguments, always_soft=d.soft, noise=d.noise, keys=jobs.keys)
        else:
            stepper = NetworkStepper(*arguments)
        return search(stepper, observe(rule) if observe else rule)

    if d.sampling:
        temperature = 1.0 if d.temperature is None else d.temperature
        rule: Books = Sampler(limits, END, jobs.keys, temperature, d.top_k, d.nucleus, d.length_penalty, constraints)
    else:
        coverage = Coverage(d.coverage_penalty, jobs.sources.lengths[jobs.owners]) if d.coverage_penalty else None
        rule = Beam(limits, END, d.width, d.length_penalty, d.kept == 1, constraints, coverage)
    found = run(rule, int(limits.sum()) * d.width)
    if d.exhaustive:
        finished = ([h.ranking_score for h in each if h.finished] for each in found)
        floors = np.array([scores[d.kept - 1] if len(scores) >= d.kept else -np.inf for scores in finished])
        return run(Exhaustive(limits, END, d.kept, d.length_penalty, floors, constraints), MOST_PREFIXES + len(limits))
    return _scored_again(network, jobs, found, d.length_penalty) if d.noise or d.soft else found


def _scored_again(network: Network, jobs: Jobs, found: Found, penalty: float) -> Found:
    """Hypotheses from a disturbed model, with the scores of the undisturbed one."""
    outputs = Sequences.of(h.written(END) for each in found for h in each)
    owners = jobs.owners.repeat([len(each) for each in found])
    batch = Pairs(jobs.sources, outputs).batch(network.device)._replace(owners=owners)
    scores = zip(network.log_likelihood(batch).tolist(), outputs.lengths.tolist(), strict=True)
    again = [
        [h._replace(score=s, ranking_score=s / n**penalty) for h, (s, n) in zip(each, scores, strict=False)]
        for each in found
    ]
    return [sorted(each, key=Hypothesis.order) for each in again]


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
    best, words = best_of(log_probs, 1, END + 1)
    margins = best[:, 0] - log_probs[:, END].float().numpy(force=True)
    if predicted:
        margins, scale = np.where(layout.positions + 1 < wanted[layout.owners], 1, -1), 1
    read = parallel.collapsed if isinstance(slots, Ctc) else parallel.up_to_the_end
    pieces = ((words[start:end, 0], margins[start:end]) for start, end in pairwise(layout.offsets.tolist()))
    found = [Hypothesis(tokens, 0, 0, finished) for tokens, finished in (read(w, m, scale) for w, m in pieces)]
    outputs = Sequences.of(h.written(END) for h in found)
    scores = zip(
        found, slots.log_likelihood(log_probs, filled, outputs).tolist(), outputs.lengths.tolist(), strict=True
    )
    return [[h._replace(score=s, ranking_score=s / n**decoding.length_penalty)] for h, s, n in scores], filled
