"""Writing a model for another runtime."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from seqloom.errors import SeqloomError, unknown
from seqloom.exporting import ctranslate2, onnx
from seqloom.models.graphs import takes_padding
from seqloom.storage.folder import Exported, Saved, describe
from seqloom.storage.writer import PARTIAL

if TYPE_CHECKING:
    from seqloom.api.model import Model


def _ctranslate2(model: "Model", folder: Path) -> None:
    if model.recipe != "transformer" or model.codec.reads or "alone" not in model.abilities:
        raise SeqloomError(f"CTranslate2 runs one `transformer` from text to text, and {model.path} is another kind.")
    if model.settings.get("copying"):
        raise SeqloomError(f"CTranslate2 cannot copy from the source, and {model.path} does.")
    ctranslate2.write(model.network, model.codec, model.settings["max_length"], folder)


def _onnx(model: "Model", folder: Path) -> None:
    if not (model.codec.kinds == ("text", "text") and takes_padding(model.network)):
        raise SeqloomError(
            "The ONNX export is for one transformer, pointer, seq2seq, attention-rnn or gnmt from text to text, "
            f"and {model.path} is another kind."
        )
    graphs = onnx.convert(model.network, model.codec, model.settings["max_length"])
    facts = Exported(parameters=model.size, copies=model.settings["copying"], calibration=model.calibration)
    files, _ = describe(Saved.open(model.path).manifest.model_copy(update={"exported": facts}), model.codec, graphs)
    for name, content in files.items():
        (folder / name).write_bytes(content)


FORMATS = {"onnx": _onnx, "ctranslate2": _ctranslate2}


def export(model: "Model", out: Path, format: str) -> None:
    """The folder `out` gets its files only once they are whole and checked."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SeqloomError(f"{out} exists and is not an empty folder. Choose another --out.")
    try:
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=next(filter(Path.exists, (out, *out.parents)))) as draft:
            FORMATS[format](model, Path(draft))
            out.mkdir(parents=True, exist_ok=True)
            for file in Path(draft).iterdir():
                shutil.move(file, out)
    except OSError as error:
        raise SeqloomError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from None
