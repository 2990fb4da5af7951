"""Answering concurrent requests together."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

BATCH = 64  # inputs. A larger request goes in pieces, which all the workers share

Run = Callable[[Sequence[Any], int], Sequence[Any]]  # from inputs and the number of the first to a result for each


class Overloaded(Exception):
    pass


class Piece(NamedTuple):
    key: Hashable  # pieces with equal keys can share a batch, unless it is None
    run: Run
    inputs: Sequence[Any]
    first: int
    future: asyncio.Future[Sequence[Any]]


def _outcomes(batch: Sequence[Piece]) -> list[Any]:
    """Each piece's results or exception. If a batch fails, its pieces run alone, so that only the culprit does."""
    try:
        results = iter(batch[0].run([each for piece in batch for each in piece.inputs], batch[0].first))
        return [[next(results) for _ in piece.inputs] for piece in batch]
    except Exception as error:
        return [error] if len(batch) == 1 else [_outcomes([piece])[0] for piece in batch]


class Batcher:
    """A free worker takes all that has come meanwhile. So a lone request never waits, and batches grow with load."""

    def __init__(self, workers: int, prepare: Callable[[], None], room: int) -> None:
        self._pool, self._room = ThreadPoolExecutor(workers, "seqloom-server", prepare), room
        self._waiting: deque[Piece] = deque()
        self._lock, self._idle = threading.Lock(), workers

    async def answer(self, key: Hashable, run: Run, inputs: Sequence[Any], cost: int) -> list[Any]:
        """The results, in order. The `cost` counts against the queue's room until they are there."""
        if cost > self._room:
            raise Overloaded
        future = asyncio.get_running_loop().create_future
        pieces = [Piece(key, run, inputs[n : n + BATCH], n, future()) for n in range(0, len(inputs), BATCH)]
        self._room -= cost
        try:
            with self._lock:
                self._waiting.extend(pieces)
                for _ in range(min(self._idle, len(pieces))):
                    self._idle -= 1
                    self._pool.submit(self._work)
            return [result for piece in pieces for result in await piece.future]
        finally:
            self._room += cost
            for piece in pieces:
                piece.future.cancel()

    def _take(self) -> list[Piece]:
        with self._lock:
            if not self._waiting:
                self._idle += 1
                return []
            batch, others = [self._waiting.popleft()], []
            count, key = len(batch[0].inputs), batch[0].key
            while self._waiting and count < BATCH and key is not None:
                if (piece := self._waiting.popleft()).key == key:
                    batch.append(piece)
                    count += len(piece.inputs)
                else:
                    others.append(piece)
            self._waiting.extendleft(reversed(others))
            return batch

    def _work(self) -> None:
        while batch := self._take():
            if batch := [piece for piece in batch if not piece.future.done()]:
                outcomes = _outcomes(batch)
                with suppress(RuntimeError):  # the server was stopped by force, and its loop is gone
                    batch[0].future.get_loop().call_soon_threadsafe(_deliver, batch, outcomes)

    def close(self) -> None:
        self._pool.shutdown()


def _deliver(batch: Sequence[Piece], outcomes: Sequence[Any]) -> None:
    for (*_, future), outcome in zip(batch, outcomes, strict=True):
        if not future.done():
            (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
