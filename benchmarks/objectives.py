"""Ways to train `attention-rnn` on Multi30k.

python benchmarks/objectives.py

Each run has one core. The ways of feeding train from nothing for 4 minutes. The rewards fine-tune the 10-minute
model of quality.py for 3, and are set against cross-entropy at two rates, with that model's own dropout.
"""

import json
from pathlib import Path

from harness import RUNS, machine, multi30k, multi30k_flags, multi30k_model, print_table, seqloom, train_each, verdict

FEEDING = {
    "Teacher forcing": "attention-rnn",
    "Always its own output": "attention-rnn feed=sample schedule=constant reference_share=0",
    "Scheduled sampling": "attention-rnn feed=sample",
    "Scheduled soft feeding": "attention-rnn feed=distribution feed_top=5",
}
TUNING = {
    "Cross-entropy, rate 0.002": "attention-rnn learning_rate=0.002 dropout=0.1 metric=chrf",
    "Cross-entropy, rate 0.0002": "attention-rnn learning_rate=0.0002 dropout=0.1 metric=chrf",
    "MIXER on chrF": "attention-rnn objective=mixer reward=chrf",
    "Self-critical on chrF": "attention-rnn objective=self-critical reward=chrf",
    "Minimum risk on chrF": "attention-rnn objective=minimum-risk reward=chrf",
    "Minimum risk on BLEU": "attention-rnn objective=minimum-risk reward=bleu",
}


def report(title: str, models: dict[str, Path]) -> dict[str, dict[str, float]]:
    scores, rows = {}, []
    for name, model in models.items():
        beam, greedy = (
            json.loads(seqloom("evaluate", model, *multi30k("test"), "--json", "--beam", k).output) for k in (5, 1)
        )
        steps = json.loads((model / "log.jsonl").read_bytes().splitlines()[-1])["step"]
        rows.append([name, f"{steps:,}", *(f"{each[m]:.1f}" for each in (beam, greedy) for m in ("bleu", "chrf"))])
        scores[name] = beam
    print_table([title, "Steps", "BLEU", "chrF", "BLEU, greedy", "chrF, greedy"], rows)
    return scores


def main() -> None:
    base = multi30k_model("multi30k-rnn", "--recipe", "attention-rnn", "--minutes", 10)
    fed = train_each(RUNS / "architectures", dict.fromkeys(FEEDING.values(), ()), *multi30k_flags(), "--minutes", 4)
    flags = *multi30k_flags(), "--minutes", 3, "--init", base
    tuned = train_each(RUNS / "rewards", dict.fromkeys(TUNING.values(), ()), *flags)
    print(f"{machine()}.")
    report("Feeding", dict(zip(FEEDING, fed, strict=True)))
    scores = report("Fine-tuning", {"None": base} | dict(zip(TUNING, tuned, strict=True)))
    print()
    for name in TUNING:
        if metric := name.partition(" on ")[2].lower():
            best = max(each[metric] for other, each in scores.items() if other.startswith("Cross-entropy"))
            verdict(f"{name} beats more cross-entropy", scores[name][metric] > best)


if __name__ == "__main__":
    main()
