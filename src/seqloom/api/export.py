"""Writing a model for another runtime."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from seqloom.errors import SeqloomError, unknown
from seqloom.exporting import ctranslate2
from seqloom.storage.writer import PARTIAL

if TYPE_CHECKING:
    from seqloom.api.model import Model

FORMATS = ("ctranslate2",)


def export(model: "Model", out: Path, format: str) -> None:
    """The folder `out` gets its files only once they are whole and checked."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if model.recipe != "transformer" or model.codec.reads or "alone" not in model.abilities:
        raise SeqloomError(f"CTranslate2 runs one `transformer` from text to text, and {model.path} is another kind.")
    if model.settings.get("copying"):
        raise SeqloomError(f"CTranslate2 cannot copy from the source, and {model.path} does.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SeqloomError(f"{out} exists and is not an empty folder. Choose another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=out) as draft:
            ctranslate2.write(model.network, model.codec, model.settings["max_length"], Path(draft))
            for file in Path(draft).iterdir():
                shutil.move(file, out)
    except OSError as error:
        raise SeqloomError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from None
