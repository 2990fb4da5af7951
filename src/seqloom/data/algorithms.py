"""Examples of the tasks of Graves et al. (2014). A vector of bits is two letters, a to p, of four bits each."""

import random
from collections.abc import Callable, Iterator

from seqloom.errors import SeqloomError, unknown

LETTERS = "abcdefghijklmnop"
Example = tuple[list[str], list[str]]


def _vectors(count: int, bits: int, rng: random.Random) -> list[str]:
    return [LETTERS[value >> 4] + LETTERS[value & 15] for value in (rng.getrandbits(bits) for _ in range(count))]


def _copy(length: int, rng: random.Random) -> Example:
    vectors = _vectors(length, 8, rng)
    return vectors, vectors


def _repeat_copy(length: int, rng: random.Random) -> Example:
    vectors, times = _vectors(length, 8, rng), rng.randint(1, 9)
    return [*vectors, str(times)], vectors * times


def _recall(length: int, rng: random.Random) -> Example:
    """Distinct items of three vectors, then one of them again. The answer is the item that followed it."""
    items: dict[tuple[str, ...], None] = {}
    while len(items) < max(length, 2):
        items[tuple(_vectors(3, 6, rng))] = None
    listed, asked = list(items), rng.randrange(len(items) - 1)
    return [*(symbol for item in listed for symbol in (",", *item)), "?", *listed[asked]], list(listed[asked + 1])


TASKS: dict[str, tuple[Callable[[int, random.Random], Example], int, int]] = {  # with the paper's lengths
    "copy": (_copy, 1, 20),
    "repeat-copy": (_repeat_copy, 1, 10),
    "associative-recall": (_recall, 2, 6),
}


def generate(
    task: str, count: int, shortest: int | None = None, longest: int | None = None, seed: int = 0
) -> Iterator[tuple[str, str]]:
    """Pairs for one of `TASKS`. Lengths count vectors, or for recall, items."""
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    (make, low, high), rng = TASKS[task], random.Random(seed)
    low, high = shortest or min(low, longest or low), longest or max(high, shortest or high)
    if not 1 <= low <= high <= 10_000:
        raise SeqloomError(f"Lengths must rise from 1 to at most 10,000, not from {low} to {high}.")
    examples = (make(rng.randint(low, high), rng) for _ in range(count))
    return ((" ".join(source), " ".join(target)) for source, target in examples)
