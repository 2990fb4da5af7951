"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class SeqloomError(ValueError):
    """Bad input or options. The message names the place, the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> SeqloomError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return SeqloomError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
