"""Turning Ctrl-C into a request that the trainer answers between two steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets. A second signal has its usual effect."""
    requested = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main}

    def put_back() -> None:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def request(*_: object) -> None:
        requested.set()
        put_back()

    for number in usual:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        put_back()
