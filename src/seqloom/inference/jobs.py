"""From decoding options to the rules of a search, for any model that can be stepped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from seqloom.codecs.vocabulary import END
from seqloom.data.batches import Sequences
from seqloom.inference.decoding import Decoding
from seqloom.search.beam import Beam, Coverage
from seqloom.search.books import Books
from seqloom.search.constraints import Constraints
from seqloom.search.exhaustive import MOST_PREFIXES, Exhaustive
from seqloom.search.loop import Found
from seqloom.search.placing import Phrase, Placing, room
from seqloom.search.sampling import Sampler


@dataclass
class Jobs:
    """Outputs to find. Several may have one source, which is then encoded only once."""

    sources: Sequences
    owners: np.ndarray  # [B]: each job's source
    limits: np.ndarray  # [B]: the most tokens, end symbol included
    keys: np.ndarray  # [B]: of its random numbers
    forced: np.ndarray | None = None  # as in `Constraints`
    phrases: tuple[Sequence[Sequence[Phrase]], np.ndarray] | None = None  # and joining tokens, as in `Placing`


def follow_rules(run: Callable[[Books, int], Found], jobs: Jobs, d: Decoding, whole_beam: bool = False) -> Found:
    """Each job's hypotheses, best first. `run` searches by a rule, with room to feed a given number of tokens."""
    limits, constraints, widths = jobs.limits, Constraints(jobs.forced, d.no_repeat), [d.width]
    if jobs.phrases:
        rule: Books = Placing(limits, END, d.width, d.length_penalty, *jobs.phrases, constraints)
        widths = [room(each, d.width) for each in jobs.phrases[0]]
    elif d.sampling:
        temperature = 1.0 if d.temperature is None else d.temperature
        rule = Sampler(limits, END, jobs.keys, temperature, d.top_k, d.nucleus, d.length_penalty, constraints)
    else:
        coverage = Coverage(d.coverage_penalty, jobs.sources.lengths[jobs.owners]) if d.coverage_penalty else None
        rule = Beam(limits, END, d.width, d.length_penalty, d.kept == 1 and not whole_beam, constraints, coverage)
    found = run(rule, int((limits * widths).sum()))
    if not d.exhaustive:
        return found
    finished = ([h.ranking_score for h in each if h.finished] for each in found)
    floors = np.array([scores[d.kept - 1] if len(scores) >= d.kept else -np.inf for scores in finished])
    return run(Exhaustive(limits, END, d.kept, d.length_penalty, floors, constraints), MOST_PREFIXES + len(limits))
