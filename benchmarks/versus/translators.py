"""Eole and Joey NMT on Multi30k."""

import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from versus import pieces
from versus.arena import HOME, Arena, Ran, configure, lines_of, program, write_lines


class Plan(NamedTuple):
    """A model and a training run, in the terms that both peers and seqloom share."""

    width: int = 128
    encoder_layers: int = 3
    decoder_layers: int = 2
    feed_forward: int = 512  # 0 for an attention LSTM
    subwords: int = 4000
    batch: int = 2048  # target tokens
    steps: int = 1000
    rate: float = 0.004
    dropout: float = 0.0

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self._asdict().items())

    @property
    def heads(self) -> int:
        return max(4, self.width // 64)


class Eole:
    def __init__(self, plan: Plan, arena: Arena) -> None:
        self.plan, self.arena, self.data = plan, arena, pieces.cut(plan.subwords)
        self.folder = HOME / "eole" / f"{plan} {arena}".replace(" ", "_")

    def _model(self) -> dict[str, Any]:
        p = self.plan
        common = {"hidden_size": p.width, "share_decoder_embeddings": True}
        encoder, decoder = {"layers": p.encoder_layers}, {"layers": p.decoder_layers}
        if not p.feed_forward:  # without input feeding, it runs a whole target in one call, as seqloom does
            embeddings = {"word_vec_size": p.width, "position_encoding_type": None}
            stacks = {"encoder": encoder | {"encoder_type": "brnn"}, "decoder": decoder}
            return common | stacks | {"architecture": "rnn", "input_feed": 0, "embeddings": embeddings}
        embeddings = {"word_vec_size": p.width, "position_encoding_type": "SinusoidalInterleaved"}
        shape = {"architecture": "transformer", "heads": p.heads, "transformer_ff": p.feed_forward}
        return common | shape | {"encoder": encoder, "decoder": decoder, "embeddings": embeddings}

    def train(self, reports: int = 10) -> Ran:
        p = self.plan
        shutil.rmtree(self.folder, ignore_errors=True)
        training = {
            "model_path": self.folder / "model",
            "train_steps": p.steps,
            "save_checkpoint_steps": p.steps,
            "batch_type": "tokens",
            "batch_size": p.batch,
            "normalization": "tokens",
            "bucket_size": 29_000,
            "num_workers": 0,
            "compute_dtype": "bf16" if self.arena.has_bfloat16() else "fp32",
            "use_amp": False,  # mixed precision is slower
            "self_attn_backend": "pytorch",
            "optim": "adamw",
            "adam_beta2": 0.98,
            "weight_decay": 0.1,
            "learning_rate": p.rate,
            "decay_method": "cosine",
            "warmup_steps": min(200, p.steps // 5),
            "max_grad_norm": 1,
            "param_init": 0.0 if p.feed_forward else 0.1,
            "param_init_method": "xavier_uniform" if p.feed_forward else "uniform",
            "dropout": [p.dropout],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
        }
        settings = {
            "seed": 1,
            "report_every": p.steps // reports,
            "src_vocab": self.data / "counts.de",
            "tgt_vocab": self.data / "counts.en",
            "data": {"corpus": {"path_src": self.data / "train.de", "path_tgt": self.data / "train.en"}},
            "model": self._model(),
            "training": training,
        }
        return self.arena.run(program("eole"), "train", "-config", configure(self.folder, settings))

    def tokens_per_second(self) -> float:
        """Of targets, as it reports them: the best of four stretches."""
        return max(map(float, re.findall(r"/ *(\d+) tok/s", self.train(4).output)))

    def translate(self, split: str, beam: int = 5, batch: int = 128) -> tuple[list[str], float]:
        """The outputs, and the seconds that it reports for decoding, without loading."""
        out = self.folder / f"{split}.out"
        settings = {
            "model_path": self.folder / "model",
            "src": self.data / f"{split}.de",
            "output": out,
            "beam_size": beam,
            "batch_type": "sents",
            "batch_size": batch,
            "max_length": 80,
            "report_time": True,
            "compute_dtype": "fp32",
            "self_attn_backend": "pytorch",
        }
        ran = self.arena.run(program("eole"), "predict", "-config", configure(self.folder / "predict", settings))
        return pieces.joined(out), sum(map(float, re.findall(r"(?:0 time|including all) \(s\): ([\d.]+)", ran.output)))


class Joey:
    """It has no bfloat16 on a CPU."""

    def __init__(self, plan: Plan, arena: Arena) -> None:
        self.plan, self.arena, self.data = plan, arena, pieces.cut(plan.subwords)
        self.folder = HOME / "joey" / str(plan).replace(" ", "_")

    def train(self) -> Ran:
        p = self.plan
        shutil.rmtree(self.folder, ignore_errors=True)
        for side in ("de", "en"):  # it saves only when it validates, so let that cost next to nothing
            write_lines(self.folder / f"few.{side}", lines_of(self.data / f"dev.{side}")[:4])
        stack = {"type": "transformer", "hidden_size": p.width, "ff_size": p.feed_forward, "num_heads": p.heads}
        stack |= {"dropout": p.dropout, "layer_norm": "pre", "embeddings": {"embedding_dim": p.width, "scale": True}}
        warmup = min(200, p.steps // 5)
        settings = {
            "name": "peer",
            "model_dir": self.folder / "model",
            "use_cuda": False,
            "data": {
                "train": self.data / "train",
                "dev": self.folder / "few",
                "src": {"lang": "de", "level": "word"},
                "trg": {"lang": "en", "level": "word"},
            },
            "model": {
                "initializer": "xavier_uniform",
                "embed_initializer": "xavier_uniform",
                "tied_softmax": True,
                "encoder": stack | {"num_layers": p.encoder_layers},
                "decoder": stack | {"num_layers": p.decoder_layers},
            },
            "training": {
                "optimizer": "adamw",
                "adam_betas": [0.9, 0.98],
                "weight_decay": 0.1,
                "scheduling": "warmupinversesquareroot",  # its schedule that decays further raises an error
                "learning_rate_peak": p.rate,
                "learning_rate_warmup": warmup,
                "learning_rate_min": 0,
                "clip_grad_norm": 1,
                "label_smoothing": 0.1,
                "normalization": "tokens",
                "batch_type": "token",
                "batch_size": 2 * p.batch,  # it counts padding, which is half of an unsorted batch
                "epochs": 1000,
                "updates": p.steps,
                "validation_freq": p.steps,
                "logging_freq": p.steps // 10,
                "overwrite": True,
            },
            "testing": {"beam_size": 5, "beam_alpha": 1.0, "max_output_length": 80, "eval_metrics": ["bleu"]},
        }
        self.config = configure(self.folder, settings)
        return self.arena.run(program("python"), "-m", "joeynmt", "train", self.config, "--skip-test")

    def translate(self, split: str) -> tuple[list[str], float]:
        out: Path = self.folder / f"{split}.out"
        command = 'exec "$0" -m joeynmt translate "$1" < "$2" > "$3"'
        ran = self.arena.run("sh", "-c", command, program("python"), self.config, self.data / f"{split}.de", out)
        return pieces.joined(out), ran.seconds
