"""Holding out a dev set."""

import hashlib

from seqloom.data.corpus import Example

FEWEST_TO_SPLIT = 50  # distinct sources


def split_dev(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """(train, dev), with all the rows of one source, story or dialogue on one side.

    Too few sources leave dev empty. The split follows from the sources alone, so runs with other seeds or settings
    can be compared on it.
    """
    own = [example.group or example.key for example in examples]
    keys = set(own)
    if len(keys) < FEWEST_TO_SPLIT:
        return examples, []
    size = min(1000, max(min(len(keys) // 10, 200), len(keys) // 30))
    held = set(sorted(keys, key=lambda key: hashlib.sha256(key.encode()).digest())[:size])
    pairs = list(zip(examples, own, strict=True))
    return [e for e, key in pairs if key not in held], [e for e, key in pairs if key in held]


def overlap(train: list[Example], dev: list[Example]) -> list[int]:
    """The lines of `dev` whose source also occurs in `train`."""
    keys = {example.key for example in train}
    return [example.line for example in dev if example.key in keys]
