"""The `seqloom` process: its start, its settings and its ways to end."""

import ctypes
import gc
import logging
import os
import platform
import sys
import time
from contextlib import suppress
from typing import NoReturn

from seqloom.errors import SeqloomError, printable


def tune_memory() -> None:
    """Stop Python from hunting for garbage, and glibc from handing memory back only to fault it in again.

    This holds for the whole process, which is why the command line does it and the library does not.
    """
    gc.set_threshold(700_000)  # importing torch makes millions of objects, none of them garbage
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD
        mallopt(-1, 512 << 20)  # M_TRIM_THRESHOLD
        mallopt(-2, 64 << 20)  # M_TOP_PAD


def main() -> NoReturn:
    started = time.monotonic()  # --minutes counts from here
    tune_memory()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    logger = logging.getLogger("seqloom")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False

    from seqloom.cli.commands import app

    status = 0
    try:
        app(prog_name="seqloom", obj=started)
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 0
    except (SeqloomError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        status = 2
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is written. Unloading torch would take half a second, and a thread may be waiting for input.
    os._exit(status)
