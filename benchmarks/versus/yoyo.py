"""Yoyodyne on words: pronunciation and inflection."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

from harness import data_folder

from versus.arena import HOME, Arena, Ran, configure, lines_of, program


class Task(NamedTuple):
    folder: str
    train: str = "train"

    def __str__(self) -> str:
        return f"{self.folder}-{self.train}".replace("/", "-")

    @property
    def tagged(self) -> bool:
        return self.folder.startswith("inflection")

    def file(self, split: str) -> Path:
        return data_folder() / self.folder / f"{self.train if split == 'train' else split}.tsv"

    @property
    def flags(self) -> list[object]:
        """For `seqloom train`."""
        columns = ["--source", 1, "--source", 3, "--target", 2] * self.tagged
        return [self.file("train"), "--dev", self.file("dev"), *columns]

    def accuracy(self, outputs: list[str], split: str) -> float:
        wanted = [line.split("\t")[1] for line in lines_of(self.file(split))]
        return 100 * sum(a == b for a, b in zip(outputs, wanted, strict=True)) / len(wanted)


class Yoyodyne(NamedTuple):
    task: Task
    model: str  # its class, less "Model"
    minutes: float
    width: int = 128
    rate: float = 0.002
    batch: int = 32
    dropout: float = 0.3
    epochs_between: int = 1  # two validations

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self._asdict().items() if name != "task")

    @property
    def folder(self) -> Path:
        return HOME / "yoyodyne" / f"{self.task}_{self}".replace(" ", "_").replace("=", "-")

    def _settings(self, batch: int) -> dict[str, Any]:
        sizes = {"embedding_size": self.width, "dropout": self.dropout}
        encoder = {
            "class_path": "yoyodyne.models.modules.LSTMEncoder",
            "init_args": sizes | {"hidden_size": self.width},
        }
        model = {
            "source_encoder": encoder,
            "features_encoder": self.task.tagged and encoder,
            "embedding_size": self.width,
            "decoder_hidden_size": self.width,
            "decoder_dropout": self.dropout,
            "optimizer": {"class_path": "yoyodyne.optimizers.Adam", "init_args": {"lr": self.rate}},
        }
        if self.model.startswith("HardAttention"):
            model["enforce_monotonic"] = True
        else:
            model["label_smoothing"] = 0.1
        data = {"model_dir": self.folder, "train": self.task.file("train"), "val": self.task.file("dev")}
        data |= {"batch_size": batch, "max_target_length": 48}
        data |= {"features_col": 3} if self.task.tagged else {"target_sep": " "}
        return {
            "seed_everything": 1,
            "model": {"class_path": f"yoyodyne.models.{self.model}Model", "init_args": model},
            "data": data,
            "trainer": {
                "accelerator": "cpu",
                "default_root_dir": self.folder,
                "enable_progress_bar": False,
                "gradient_clip_val": 3,
            },
        }

    def train(self, arena: Arena, splits: tuple[str, ...] = ("dev", "test")) -> dict[str, float]:
        """The accuracies of the model that it picks, and the seconds after which it had that."""
        shutil.rmtree(self.folder, ignore_errors=True)
        settings = self._settings(self.batch)
        settings["trainer"] |= {"max_time": {"seconds": round(60 * self.minutes)}, "max_epochs": -1}
        settings["trainer"] |= {"check_val_every_n_epoch": self.epochs_between, "num_sanity_val_steps": 0}
        if self.task.tagged:  # the whole dev set would cost it more time than so few training examples
            settings["trainer"]["limit_val_batches"] = 320 // self.batch
        settings["checkpoint"] = {"monitor": "val_accuracy", "mode": "max", "dirpath": self.folder, "filename": "best"}
        config = configure(self.folder, settings)
        started = arena.run(program("yoyodyne"), "fit", "--config", config).started
        scores = {s: self.task.accuracy(self.predict(self.task.file(s), arena)[0], s) for s in splits}
        return scores | {"seconds": (self.folder / "best.ckpt").stat().st_mtime - started}

    def predict(self, inputs: Path, arena: Arena, batch: int = 256, beam: int = 1) -> tuple[list[str], Ran]:
        settings, out = self._settings(batch), self.folder / "outputs"
        settings["data"]["predict"], settings["prediction"] = inputs, {"path": out}
        settings["model"]["init_args"]["beam_width"] = beam
        config = configure(self.folder / "predict", settings)
        ran = arena.run(program("yoyodyne"), "predict", "--config", config, "--ckpt_path", (self.folder / "best.ckpt"))
        return [line.split("\t")[0] for line in lines_of(out)], ran
