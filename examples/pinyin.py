"""A pinyin input method: a tagger that answers each syllable with a character as it is typed.

pip install pypinyin
python examples/pinyin.py cmn.txt model [MINUTES]

cmn.txt has Chinese sentences in its second column, as the Tatoeba file at manythings.org does.
"""

import re
import sys
from pathlib import Path

from pypinyin import lazy_pinyin

import seqloom


def main(table: str, out: str, minutes: str = "2") -> None:
    rows = (line.split("\t") for line in Path(table).read_text(encoding="utf-8-sig").splitlines())
    phrases = sorted({phrase for row in rows if row[1:] for phrase in re.findall("[\u4e00-\u9fa5]{2,}", row[1])})
    pairs = [(" ".join(lazy_pinyin(phrase)), " ".join(phrase)) for phrase in phrases]
    settings = {"live": True, "source_tokenizer": "words"}
    model = seqloom.train(pairs, out, recipe="tagger", minutes=float(minutes), settings=settings)
    stream = model.stream()
    for syllable in ("wo", "xi", "huan", "xue", "xi"):
        print(syllable, stream(syllable))


if __name__ == "__main__":
    main(*sys.argv[1:])
