import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from toy import CPU, random_pairs

from seqloom.codecs.vocabulary import PAD, START
from seqloom.data.batches import Shuffler, cut

sizes = st.lists(st.integers(2, 300), min_size=1, max_size=60).map(np.array)


@given(sizes, st.integers(1, 900), st.integers(1, 4))
def test_an_epoch_has_each_pair_once_and_resumes_from_its_position(sizes, tokens, parts):
    shuffler, seen = Shuffler(sizes, tokens, seed=3), []
    while shuffler.epochs < 1:
        resumed = Shuffler(sizes, tokens, seed=3)
        resumed.position = shuffler.position
        batch = np.concatenate(shuffler.next(parts))
        assert np.array_equal(batch, np.concatenate(resumed.next(parts)))
        assert len(batch) == 1 or sizes[batch].sum() <= 1.5 * tokens + 1
        seen += batch.tolist()
    assert sorted(seen) == list(range(len(sizes)))


@given(sizes, st.integers(1, 900), st.none() | st.integers(1, 5))
def test_runs_fit_the_budget_with_their_padding(sizes, budget, most):
    runs = cut(np.arange(len(sizes)), sizes, budget, most)
    assert np.concatenate(runs).tolist() == list(range(len(sizes)))
    assert all(len(run) == 1 or len(run) * sizes[run].max() <= budget for run in runs)
    assert all(len(run) <= (most or len(sizes)) for run in runs)


def test_inputs_are_the_labels_shifted_and_filler_carries_no_loss():
    batch = random_pairs([3, 4], [2, 3]).batch(CPU, multiple=8)
    labels = batch.labels.tolist()
    assert batch.inputs.ids.tolist()[:5] == [START, labels[0], START, *labels[2:4]]
    assert (len(batch.source.ids), labels[5:], batch.size) == (8, [PAD] * 3, 5)
