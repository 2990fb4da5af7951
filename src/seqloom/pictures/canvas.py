"""What all pictures share: matplotlib, fonts that cover the labels, and the way to a file."""

import io
import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from seqloom.errors import SeqloomError, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, FAINT, ACCENT = "#1f2933", "#9aa5b1", "#1d5fbf"
STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a label is text, whatever dollar signs it has
    "text.usetex": False,
    "svg.fonttype": "path",  # so that an SVG needs no font where it is shown
    "svg.hashsalt": "seqloom",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def require() -> None:
    try:
        import matplotlib  # noqa: F401
        import noto_cjk_sans_otc  # noqa: F401
    except ImportError:
        raise SeqloomError("Drawing needs the plot extra. Run: pip install matplotlib noto-cjk-sans-otc") from None


def label(text: str, most: int = 90) -> str:
    """Users' text as a label: one line, with nothing invisible."""
    text = printable(text.strip(" ") or "␣").replace("\n", "\\n")
    return text if len(text) <= most else text[: most - 1] + "…"


@cache
def _font_files() -> list[tuple[str, str]]:
    """Families and their files, in order of preference."""
    from matplotlib.font_manager import findfont, fontManager

    before = len(fontManager.ttflist)
    fontManager.addfont(str(files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"))
    fonts = [fontManager.ttflist[before], *(f for f in fontManager.ttflist if f.style == "normal" and f.weight == 400)]
    return [("DejaVu Sans", findfont("DejaVu Sans")), *((f.name, f.fname) for f in fonts if "Last" not in f.name)]


def _families(texts: Iterable[str]) -> list[str]:
    """Fonts that between them have the texts' characters, as far as this machine has any."""
    from matplotlib.font_manager import get_font

    missing = {"a", *"".join(map(label, texts))}
    families: list[str] = []
    for family, file in _font_files():
        if found := {character for character in missing if get_font(file).get_char_index(ord(character))}:
            missing, families = missing - found, [*families, family]
        if not missing:
            return families
    logging.getLogger("seqloom").warning(
        "No font on this machine has %s, so they are drawn as boxes. Install one that has, or use .html, "
        "whose table leaves the text to the browser.",
        ", ".join(map(repr, sorted(missing)[:20])),
    )
    return families


@contextmanager
def canvas(width: float, height: float, texts: Iterable[str]) -> Iterator["Figure"]:
    """A figure of this size in inches, able to show these texts. Call `render` inside the block."""
    require()
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({**STYLE, "font.family": _families(texts)}), warnings.catch_warnings():  # type: ignore[dict-item]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # said above
        yield Figure((width, height))


def render(figure: "Figure", kind: str) -> bytes:
    """As "png" or "svg", cropped to its content."""
    file, dots = io.BytesIO(), min(150, 5000 / max(figure.get_size_inches()))
    metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if kind == "svg" else None
    figure.savefig(file, format=kind, dpi=dots, bbox_inches="tight", metadata=metadata)
    return file.getvalue()


def write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise SeqloomError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
