"""A glossary of 200 rare German-English word pairs on Multi30k, and text that must pass through.

python benchmarks/glossary.py [--split dev]

The pairs are aligned from the training set, and from the dev set unless that is the one scored.
"""

import argparse
import json
import re
from collections import Counter, defaultdict

from harness import RUNS, machine, multi30k, multi30k_model, print_table, seqloom, verdict
from sacrebleu import corpus_bleu

from seqloom.inference.lookups import Glossary

TERMS, RAREST, COMMONEST = 200, 3, 20  # times that a source word occurs


def lines(split: str) -> list[list[str]]:
    return [path.read_text(encoding="utf-8").splitlines() for path in multi30k(split)]


def aligned(splits: list[str]) -> dict[str, str]:
    """The rare words that go most surely with one other word, by Dice's coefficient."""
    pairs = [pair for split in splits for pair in zip(*lines(split), strict=True)]
    bags = [[set(re.findall(r"\b[^\W\d]{4,}\b", text.partition(" ")[2])) for text in pair] for pair in pairs]
    sources, targets = (Counter(word for bag in side for word in bag) for side in zip(*bags, strict=True))
    together = defaultdict(Counter)
    for source, target in bags:
        for word in source:
            if RAREST <= sources[word] <= COMMONEST:
                together[word].update(target)
    scored = []
    for word, others in together.items():
        best, second, *_ = sorted(((2 * n / (sources[word] + targets[t]), t) for t, n in others.items()), reverse=True)
        if best[0] > second[0] and best[1].lower() != word.lower():
            scored.append((best[0], sources[word], word, best[1]))
    return {word: target for *_, word, target in sorted(scored, reverse=True)[:TERMS]}


def predicted(model: object, inputs: list[str], *flags: object) -> tuple[list[str], float]:
    (RUNS / "inputs.txt").write_text("\n".join(inputs), encoding="utf-8")
    done = seqloom("predict", model, RUNS / "inputs.txt", "--json", *flags)
    return [json.loads(line)["output"] for line in done.output.splitlines()], done.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    split, model = parser.parse_args().split, multi30k_model("multi30k", "--minutes", 3)
    terms, (sources, references) = aligned(["train", "dev"][: 1 + (split == "test")]), lines(split)
    (RUNS / "terms.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in terms.items()), encoding="utf-8")
    glossary = Glossary(terms)
    wanted = [(n, term.target) for n, text in enumerate(sources) for term in glossary.find(text)]
    touched, rows = sorted({n for n, _ in wanted}), []
    for name, flags in (("None", ()), ("`--glossary`", ("--glossary", RUNS / "terms.tsv"))):
        outputs, seconds = predicted(model, sources, *flags)
        placed = 100 * sum(bool(re.search(rf"\b{t}\b", outputs[n], re.I)) for n, t in wanted) / len(wanted)
        some = corpus_bleu([outputs[n] for n in touched], [[references[n] for n in touched]])
        rows.append([name, placed, corpus_bleu(outputs, [references]).score, some.score, seconds])
    print(f"{machine()}. {len(wanted)} terms occur, in {len(touched)} of {len(sources)} sentences.")
    head = ["Option", "Terms placed, %", "BLEU", "On those sentences", "Seconds"]
    print_table(head, [[name, *(f"{value:.1f}" for value in values)] for name, *values in rows])
    verdict("99% placed, and no loss of BLEU", rows[1][1] >= 99 and rows[1][2] >= rows[0][2])

    marks, rows = ("{name}", "https://example.org/a?b=1", "1984"), []
    chosen = [(s, r) for s, r in zip(sources, references, strict=True) if " Hund " in s and " dog " in r]
    inputs, wanted_outputs = (
        [text.replace(f" {word} ", f" {word} {marks[n % 3]} ", 1) for n, text in enumerate(side)]
        for side, word in zip(zip(*chosen, strict=True), ("Hund", "dog"), strict=True)
    )
    for name, flags in (("None", ()), ("`--pass-through`", ("--pass-through",))):
        outputs = predicted(model, inputs, *flags)[0]
        kept = 100 * sum(marks[n % 3] in text for n, text in enumerate(outputs)) / len(outputs)
        rows.append([name, f"{kept:.1f}", f"{corpus_bleu(outputs, [wanted_outputs]).score:.1f}"])
    print(f"\n{len(inputs)} sentences with a placeholder, a link or a number put after the word for dog.")
    print_table(["Option", "Kept, %", "BLEU"], rows)


if __name__ == "__main__":
    main()
