"""Settings as they are typed."""

from collections.abc import Iterable

from seqloom.errors import SeqloomError


def split_assignments(assignments: Iterable[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SeqloomError(f"The setting {assignment} has no value. Write it as in --set {assignment}=VALUE.")
        settings[name.strip()] = value.strip()
    return settings
