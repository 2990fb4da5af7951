"""The model folder: what is in it, and reading it back."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from seqloom.codecs.codec import Codec
from seqloom.data.columns import Columns
from seqloom.data.limits import Limits
from seqloom.errors import SeqloomError, damaged

FORMAT = 1
MANIFEST, VOCABULARY, SUBWORDS = "model.json", "vocabulary.json", "tokenizer.model"
WEIGHTS, CHECKPOINT, LOG = "weights.safetensors", "checkpoint.safetensors", "log.jsonl"
REPORT, GRAPHS = "report.html", ("start.onnx", "step.onnx")
FILES = (MANIFEST, VOCABULARY, SUBWORDS, WEIGHTS, CHECKPOINT, LOG, REPORT, *GRAPHS)
WHOLE = ".seqloom-whole"  # holds a new model's files while they replace the old one's
LARGEST_TEXT = 256 << 20  # bytes of a manifest or a log


class Exported(BaseModel):
    """What an ONNX folder knows in place of the network and its weights file."""

    parameters: int
    copies: bool
    calibration: Any


class Manifest(BaseModel):
    """model.json: all that stays the same while a model trains."""

    seqloom_format: int = FORMAT
    recipe: str
    settings: dict[str, Any]
    limits: Limits
    columns: Columns | None
    run: dict[str, Any]  # the seed, the first budget and a fingerprint of the data
    files: dict[Literal["vocabulary.json", "tokenizer.model", "start.onnx", "step.onnx"], str] = {}  # SHA-256
    exported: Exported | None = None


def _identity(manifest: Any) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n"


def describe(manifest: Manifest, codec: Codec, graphs: Sequence[bytes] = ()) -> tuple[dict[str, bytes], str]:
    """The content of a new model's unchanging files, and the identity that its weights must carry."""
    files = {VOCABULARY: _json(codec.describe())} | ({SUBWORDS: codec.subwords.model} if codec.subwords else {})
    files |= dict(zip(GRAPHS, graphs, strict=False))
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    fields = manifest.model_dump(mode="json", exclude=set() if graphs else {"exported"}) | {"files": checksums}
    return {MANIFEST: _json(fields), **files}, _identity(fields)


def place_of(folder: Path, name: str) -> Path:
    """Where a model's file is. It may be a link only to a file of the folder, or of the Hub's cache that holds it."""
    path = folder / WHOLE / name if (folder / WHOLE / name).exists() else folder / name
    home = folder.resolve()
    if not path.resolve().is_relative_to(home.parents[2] if home.match("*/models--*/snapshots/*") else home):
        raise SeqloomError(f"{path} is a link to a file outside the model's folder. Copy the file itself there.")
    return path


def read_text_file(folder: Path, name: str) -> bytes:
    if not (path := place_of(folder, name)).is_file() or path.stat().st_size > LARGEST_TEXT:
        raise damaged(path, "is missing, or is not a seqloom file")
    return path.read_bytes()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """model.json as it stands, if there is one and it is seqloom's."""
    try:
        fields = json.loads(read_text_file(folder, MANIFEST))
    except (OSError, ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) and "seqloom_format" in fields else None


@dataclass
class Saved:
    """A model folder whose unchanging files have been read and checked."""

    path: Path
    manifest: Manifest
    codec: Codec
    identity: str
    graphs: list[bytes]  # of an ONNX folder

    @classmethod
    def open(cls, path: Path) -> "Saved":
        if not place_of(path, MANIFEST).exists():
            cause = f"has no {MANIFEST}" if path.is_dir() else "is not a folder" if path.exists() else "does not exist"
            raise SeqloomError(f"{path} {cause}. Name the folder that `seqloom train` wrote with --out.")
        if (fields := read_manifest(path)) is None:
            raise damaged(path / MANIFEST, "is cut off, or is not a seqloom file")
        if fields["seqloom_format"] != FORMAT:
            raise SeqloomError(
                f"{path / MANIFEST} has format {fields['seqloom_format']!r}, and this seqloom reads up to format "
                f"{FORMAT}. Upgrade seqloom."
            )
        try:
            manifest = Manifest.model_validate(fields)
        except ValidationError as error:
            raise damaged(path / MANIFEST, f"has a bad {error.errors()[0]['loc'][0]!r}") from None
        files: dict[str, bytes] = {}
        for name, checksum in manifest.files.items():
            if not place_of(path, name).is_file():
                raise damaged(path / name, "is missing")
            files[name] = place_of(path, name).read_bytes()
            if hashlib.sha256(files[name]).hexdigest() != checksum:
                raise damaged(path / name, f"is cut off, edited or from another model than {MANIFEST}")
        try:
            codec = Codec.restore(json.loads(files[VOCABULARY]), files.get(SUBWORDS))
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise damaged(path / MANIFEST, "does not lead to a usable tokenizer") from None
        return cls(path, manifest, codec, _identity(fields), [files[name] for name in GRAPHS if name in files])

    def tensors(self, name: str) -> tuple[dict[str, Any], Any]:
        """The tensors in the weights or the checkpoint, and their notes."""
        if self.manifest.exported:
            raise SeqloomError(f"{self.path} is an ONNX export, which only predicts. Name the original model.")
        from seqloom.storage.tensors import read  # and with it torch

        return read(place_of(self.path, name), self.identity)
