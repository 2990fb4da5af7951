"""A user's own Python function, given as a setting or an option.

A model folder records only the function's name. Code is never imported on a folder's word, so the user gives
the function again wherever it is needed.
"""

import pkgutil
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from seqloom.errors import SeqloomError


class UserFunction(str):
    """The text "name()", which is what gets saved, with the function behind it."""

    function: Callable[..., Any]


def resolve(value: Any) -> Any:
    """A callable, "file.py:name" or "module:name" as a `UserFunction`. Any other value stays as it is."""
    if isinstance(value, str) and ":" in value and not is_custom(value):
        place, _, name = value.rpartition(":")
        if place.endswith(".py") and not Path(place).is_file():
            raise SeqloomError(f"{value}: there is no file {place}. Write it as FILE.py:NAME or MODULE:NAME.")
        try:
            found = runpy.run_path(place).get(name) if place.endswith(".py") else pkgutil.resolve_name(value)
        except (ImportError, AttributeError, SyntaxError, ValueError) as error:
            raise SeqloomError(f"Cannot load {value}: {error}. Write it as FILE.py:NAME or MODULE:NAME.") from None
        if not callable(found):
            raise SeqloomError(f"{place} defines no function {name!r}. Check the name after the colon.")
        value = found
    if not callable(value):
        return value
    named = UserFunction(f"{getattr(value, '__name__', type(value).__name__)}()")
    named.function = value
    return named


def functions_among(values: Mapping[str, Any]) -> dict[str, UserFunction]:
    return {name: value for name, value in values.items() if isinstance(value, UserFunction)}


def is_custom(value: str) -> bool:
    return value.endswith("()")


def function_of(value: str, setting: str) -> Callable[..., Any]:
    if not isinstance(value, UserFunction):
        flags = "--match (or to train, --set match=)" if setting == "match" else f"--set {setting}="
        raise SeqloomError(
            f"This model's {setting} is your own function {value}, and a model folder holds no code. "
            f"Give it again as FILE.py:NAME with {flags}, or in Python as the function itself."
        )
    return value.function
