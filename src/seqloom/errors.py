"""The one exception for mistakes that a user can mend, and help with wording messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class SeqloomError(ValueError):
    """Bad input or options. The message names the place, the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> SeqloomError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return SeqloomError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def damaged(path: object, cause: str) -> SeqloomError:
    return SeqloomError(f"{path} {cause}. Copy the whole model folder again, or train anew.")


def printable(text: str) -> str:
    """Users' text for a terminal: control characters are spelled out, so that they cannot act."""
    return "".join(c if c == "\n" or (c >= " " and not "\x7f" <= c <= "\x9f") else repr(c)[1:-1] for c in text)


def require(module: str, purpose: str, package: str | None = None, extra: str = "media") -> Any:
    """A module from one of the extras."""
    try:
        return import_module(module)
    except ImportError:
        raise SeqloomError(f"{purpose} needs the {extra} extra. Run: pip install {package or module}") from None
