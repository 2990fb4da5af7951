"""Safetensors files that carry JSON notes and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from seqloom.errors import damaged


def _checksum(tensors: dict[str, Tensor], notes: Any) -> str:
    digest = hashlib.sha256(json.dumps(notes, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def to_bytes(tensors: dict[str, Tensor], owner: str, notes: Any = None) -> bytes:
    """The file's content. `owner` identifies the model that it belongs to."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    record = {"owner": owner, "notes": notes, "checksum": _checksum(tensors, notes)}
    return safetensors.torch.save(tensors, {"seqloom": json.dumps(record)})


def read(path: Path, owner: str) -> tuple[dict[str, Tensor], Any]:
    """The tensors and the notes."""
    if not path.is_file():
        raise damaged(path, "is missing")
    try:
        with safe_open(path, "pt") as file:
            record = json.loads(file.metadata()["seqloom"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118  (not a dict)
        found, notes, checksum = record["owner"], record["notes"], record["checksum"]
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise damaged(path, "is cut off, or is not a seqloom file") from None
    if checksum != _checksum(tensors, notes):
        raise damaged(path, "is damaged: its checksum is wrong")
    if found != owner:
        raise damaged(path, "does not go with the model.json beside it: one of the two was swapped or edited")
    return tensors, notes
