"""One of the corpora that a run trains on."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from seqloom.data.bulk import Bulk
from seqloom.data.corpus import Corpus, Example


def checksum(examples: list[Example]) -> str:
    running = hashlib.sha256()
    for example in examples:
        running.update(json.dumps(example[:2]).encode())
    return f"{len(examples):,} examples, checksum {running.hexdigest()[:16]}"


def one_target_each(examples: list[Example]) -> list[Example]:
    return [e if len(e.targets) == 1 else e._replace(targets=(target,)) for e in examples for target in e.targets]


@dataclass
class Share:
    corpus: Corpus
    train: list[Example]  # one target each
    bulk: Bulk | None = None  # if there is one, `corpus` and `train` are only a sample of it
    weight: float = 1  # how often each of its examples is drawn, beside the other corpora's

    @property
    def count(self) -> str:
        return f"about {self.bulk.count - len(self.bulk.held):,}" if self.bulk else f"{len(self.train):,}"

    def pieces(self) -> Iterable[list[Example]]:
        return map(one_target_each, self.bulk.pieces()) if self.bulk else [self.train]

    def fingerprint(self) -> str:
        text = checksum(self.train)
        text = f"{self.bulk.count:,} rows, checksum {self.bulk.checksum()} ({text})" if self.bulk else text
        return text + f", weight {self.weight:g}" * (self.weight != 1)
