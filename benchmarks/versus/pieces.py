"""Multi30k, cut into subwords for the peers. They are not charged for that time, and seqloom is."""

from collections import Counter
from pathlib import Path

import sacrebleu
from harness import multi30k

from seqloom.codecs.tokenizers import Subwords
from versus.arena import HOME, lines_of, write_lines


def cut(size: int) -> Path:
    """A folder with {train,dev,test}.{de,en} and counts.{de,en}, in the pieces that seqloom would learn."""
    folder = HOME / f"pieces-{size}"
    if not (folder / "counts.en").exists():
        cutter = Subwords.train([line for path in multi30k("train") for line in lines_of(path)], size).processor
        for path in (path for split in ("train", "dev", "test") for path in multi30k(split)):
            lines = (line.replace("\t", " ") for line in lines_of(path))
            write_lines(folder / path.name, (" ".join(cutter.encode(line, out_type=str)) for line in lines))
        for side in ("de", "en"):
            counts = Counter(piece for line in lines_of(folder / f"train.{side}") for piece in line.split(" "))
            write_lines(folder / f"counts.{side}", (f"{piece}\t{count}" for piece, count in counts.most_common()))
    return folder


def bleu(outputs: list[str], split: str) -> float:
    return sacrebleu.corpus_bleu(outputs, [lines_of(multi30k(split)[1])]).score


def joined(path: Path) -> list[str]:
    return [line.replace(" ", "").replace("▁", " ").strip() for line in lines_of(path)]
