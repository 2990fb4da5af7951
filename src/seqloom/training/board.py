"""Logging a run for TensorBoard."""

from pathlib import Path
from typing import Any

from seqloom.errors import require
from seqloom.training.display import Display


class BoardDisplay(Display):
    """It also writes each step's loss and each validation to the `folder`, which is made when training starts."""

    def __init__(self, folder: Path, quiet: bool) -> None:
        super().__init__(quiet)
        self.module = require("torch.utils.tensorboard", "--tensorboard", "tensorboard", "tensorboard")
        self.folder = folder
        self._writer: Any = None

    def _log(self, step: int, values: dict[str, float]) -> None:
        writer = self._writer = self._writer or self.module.SummaryWriter(str(self.folder), purge_step=step)
        for name, value in values.items():
            writer.add_scalar(name, value, step)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        if self._writer:
            self._writer.close()

    def progress(self, share: float, step: int, loss: float, seconds_left: float) -> None:
        super().progress(share, step, loss, seconds_left)
        self._log(step, {"train/loss": loss})

    def validation(self, record: dict[str, Any]) -> None:
        super().validation(record)
        scores = {f"dev/{name}": value for name, value in record["dev"].items()}
        self._log(record["step"], {"train/tokens_per_second": record["tokens_per_second"], **scores})
