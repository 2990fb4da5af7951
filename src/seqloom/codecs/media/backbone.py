"""A pretrained image network, frozen."""

import hashlib
import json
import threading
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from seqloom.errors import SeqloomError, require
from seqloom.kernels.hardware import autocast, float_precision
from seqloom.kernels.linear import linear

FILES = ["config.json", "preprocessor_config.json", "*.safetensors", "*.safetensors.index.json"]
PURPOSE = "A pretrained backbone"
CPU = torch.device("cpu")
_loading = threading.Lock()


def folder_of(name: str, fetch: bool = False) -> Path:
    """Only with `fetch` is anything downloaded: a name in a stranger's model is no reason to."""
    if Path(name).is_dir():
        return Path(name)
    download = partial(require("huggingface_hub", PURPOSE, "transformers").snapshot_download, allow_patterns=FILES)
    for local in (True, False)[: 1 + fetch]:
        try:
            folder = Path(download(name, local_files_only=local))
            if any(folder.glob("*.safetensors")) or not local:
                return folder
        except Exception as error:  # the hub's client has many kinds, from several libraries
            cause = str(error).strip().splitlines()[0]
    if not fetch:
        raise SeqloomError(
            f"This model's backbone {name} is not on this machine. Name its folder with --backbone; or if it is on "
            "the Hugging Face Hub and you trust it, give that name with --backbone once, to download it."
        )
    raise SeqloomError(
        f"The backbone {name} is no folder, and the Hugging Face Hub did not give it ({cause}). Name a folder with "
        "its config.json and safetensors weights, or train without one: --set backbone=scratch."
    )


def checksum(name: str, fetch: bool = False) -> str:
    """Of all that decides the features."""
    running, folder = hashlib.sha256(), folder_of(name, fetch)
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise SeqloomError(f"The backbone {name} needs a config.json and safetensors weights. Name another.")
    for path in sorted(path for pattern in FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            running.update(hashlib.file_digest(file, "sha256").digest())
    return running.hexdigest()[:32]


def _product(layer: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
    return linear(x.reshape(-1, x.shape[-1]), layer.weight, layer.bias).view(*x.shape[:-1], -1)


class Backbone:
    """A convolutional network or a vision Transformer from `transformers`. None of its own code is run."""

    def __init__(self, name: str) -> None:
        transformers, folder = require("transformers", PURPOSE), folder_of(name)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.precision = float_precision(CPU)
        settings = folder / "preprocessor_config.json"
        try:
            model = transformers.AutoModel.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
            self.model = getattr(model, "vision_model", model).eval().requires_grad_(False)
            usual = json.loads(settings.read_bytes()) if settings.is_file() else {}
            size = usual.get("crop_size") or usual.get("size") or 224
            self.size: int = min(size.values()) if isinstance(size, dict) else size
            self.mean, self.deviation = (255 * torch.tensor(usual.get(key, 0.5)) for key in ("image_mean", "image_std"))
            for layer in self.model.modules():
                if type(layer) is torch.nn.Linear:
                    layer.to(getattr(torch, self.precision))
                    layer.forward = partial(_product, layer)  # type: ignore[method-assign]
            self.native, self.width = self._maps(np.zeros((self.size, self.size, 3), np.uint8))[1].shape[1::-1]
        except Exception as error:  # whatever a model of another kind raises
            raise SeqloomError(
                f"Cannot use {name} as an image backbone ({str(error).strip()[:200]}). "
                "Name one like facebook/dinov2-small or microsoft/resnet-50."
            ) from None

    def _maps(self, pixels: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The whole picture's vector [F], and the feature map [F, side, side]."""
        with torch.inference_mode(), autocast(CPU, self.precision):
            x = (torch.tensor(pixels).float() - self.mean) / self.deviation
            states = self.model(pixel_values=x[None].permute(0, 3, 1, 2)).last_hidden_state[0].float()
            if states.ndim == 3:
                return states.mean((1, 2)), states
            side = int(len(states) ** 0.5)  # patches come last, after the class token and any registers
            maps = states[-side * side :].T.reshape(-1, side, side)
            return states[0] if len(states) > side * side else states.mean(0), maps

    def __call__(self, pixels: np.ndarray, grid: int) -> np.ndarray:
        """[1 + grid^2, F]: the whole picture, then each cell of the grid, row by row."""
        whole, maps = self._maps(pixels)
        cells: list[Any] = [F.adaptive_avg_pool2d(maps, grid).flatten(1).T] if grid else []
        return torch.cat([whole[None], *cells]).numpy()


@cache
def _load(name: str, expected: str, fetch: bool) -> Backbone:
    if checksum(name, fetch) != expected:
        raise SeqloomError(
            f"The backbone {name} is not the one that this model was trained with: its files have changed. "
            "Give the earlier one with --backbone, or train again."
        )
    return Backbone(name)


def load(name: str, expected: str, fetch: bool = False) -> Backbone:
    with _loading:
        return _load(name, expected, fetch)
