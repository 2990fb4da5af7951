"""A replayed Transformer against the code that it was traced from."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import toy

from seqloom.inference.replay import ReplayStepper, trace_of
from seqloom.inference.stepper import NetworkStepper


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("settings", [{}, {"norm": "post", "positions": "sinusoidal"}, {"encoder_layers": 0}], ids=str)
def test_each_step_equals_the_models_own(settings, precision):
    """With sources longer than a block, hypotheses that fill several, and positions beyond the first tables."""
    network, random = toy.build(**settings)[0].frozen(precision), np.random.default_rng(0)
    source, owners = toy.random_pairs([3, 130, 1, 17, 40], [1]).sources.tokens(toy.CPU), np.array([0, 1, 1, 2, 3, 4])
    source.ids[1] = 10**6  # an unseen piece
    counts = [6, 120, 1, 5, *[2] * 66]
    with torch.inference_mode():
        arguments = network, source, sum(counts), owners
        steppers = NetworkStepper(*arguments), ReplayStepper(trace_of(network), *arguments, len(counts))
        answers = [stepper.start() for stepper in steppers]
        for before, count in pairwise(counts):
            expected, actual = (distribution.log_probs() for distribution, _ in answers)
            np.testing.assert_allclose(actual, expected, atol=1e-4 if precision == "float32" else 0.15)
            np.testing.assert_allclose(answers[1][0].top(3)[0], -np.sort(-actual)[:, :3], atol=1e-5)
            chosen = random.integers(before, size=count), random.integers(5, 25, count)
            answers = [stepper.step(state, *chosen) for stepper, (_, state) in zip(steppers, answers, strict=True)]
        with pytest.raises(IndexError):
            steppers[1].step(answers[1][1], *chosen)


@pytest.mark.parametrize("settings", [{"copying": True}, {"heads": 4}, {"feed_forward": 50}], ids=str)
def test_what_cannot_be_replayed_is_not(settings):
    assert trace_of(toy.build(**settings)[0].frozen("int8")) is None
