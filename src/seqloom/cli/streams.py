"""Reading input as it arrives, and writing results as they are ready."""

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from seqloom.errors import SeqloomError

CHUNK_LINES, CHUNK_CHARACTERS = 2048, 2_000_000  # sorted by length and answered together
PATIENCE = 0.02  # seconds to wait for another line before answering those at hand


def chunks(lines: Iterable[str], most: int = CHUNK_LINES) -> Iterator[list[str]]:
    """The lines in bounded lists, each handed over when it is full or the input pauses.

    If reading fails, the lines before the fault are handed over first.
    """
    waiting: queue.Queue[str | Exception | None] = queue.Queue(CHUNK_LINES)
    room = threading.Semaphore(64)  # for long lines, so that the queue is bounded in characters too

    def read() -> None:
        try:
            for line in lines:
                if len(line) > 1000:
                    room.acquire()
                waiting.put(line)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    chunk: list[str] = []
    size = 0
    while True:
        try:
            item = waiting.get(timeout=PATIENCE if chunk else None)
        except queue.Empty:
            yield chunk
            chunk, size = [], 0
            continue
        if isinstance(item, str):
            chunk.append(item)
            size += len(item)
            if len(item) > 1000:
                room.release()
            if len(chunk) < most and size < CHUNK_CHARACTERS:
                continue
        if chunk:
            yield chunk
            chunk, size = [], 0
        if item is None:
            return
        if isinstance(item, Exception):
            raise item


def one_line(text: str, cell: bool = False) -> str:
    """Text for plain output, where a line break (and in a `cell`, a tab) would shift everything after it."""
    text = text.replace("\r\n", " ").replace("\n", " ").replace("\r", " ")
    return text.replace("\t", " ") if cell else text


@contextmanager
def line_writer(path: Path | None = None, protected: Iterable[Path] = ()) -> Iterator[Callable[[Iterable[str]], None]]:
    """A function that writes lines to standard output, or to a file that appears only once it is whole."""
    if path is None:
        try:
            yield _writer(sys.stdout.write, sys.stdout.flush)
        except BrokenPipeError:  # the reader has seen enough, as `head` does
            raise SystemExit(0) from None
        return
    if path.exists() and any(other.exists() and path.samefile(other) for other in protected):
        raise SeqloomError(f"--out {path} would replace the input or a file of the model. Choose another name.")
    final = path.resolve() if path.is_file() else path
    regular = path.is_file() or not path.exists()  # a pipe or a device cannot be renamed into place
    draft = final.with_name(f".{final.name}.{os.getpid()}.partial") if regular else path
    try:
        with draft.open("w", encoding="utf-8") as file:
            yield _writer(file.write, file.flush)
        if regular:
            draft.replace(final)
    except OSError as error:
        raise SeqloomError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
    finally:
        if regular and draft.exists():
            draft.unlink()


def _writer(write: Callable[[str], object], flush: Callable[[], None]) -> Callable[[Iterable[str]], None]:
    def write_lines(lines: Iterable[str]) -> None:
        lines = iter(lines)
        while block := list(islice(lines, CHUNK_LINES)):
            write("\n".join(block) + "\n")
        flush()

    return write_lines
