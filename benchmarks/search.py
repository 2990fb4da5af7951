"""What each decoding option costs and gains, on Multi30k test and one core.

python benchmarks/search.py

The model is the 3-minute Transformer of quality.py. The ensemble adds that script's `attention-rnn`.
"""

import time

from harness import machine, multi30k, multi30k_model, print_table

import seqloom
from seqloom.metrics.text import bleu, chrf

OPTIONS = {
    "`--beam 5`": {},
    "`--coverage-penalty 0.2`": {"coverage_penalty": 0.2},
    "`--no-repeat 3`": {"no_repeat": 3},
    "`--sample`": {"sample": True},
    "`--top-k 5`": {"top_k": 5},
    "`--top-p 0.8`": {"top_p": 0.8},
    "`--noise 0.3`": {"noise": 0.3},
    "`--mbr chrf`": {"mbr": "chrf"},
    "`--ensemble`": {},
}


def main() -> None:
    paths = [multi30k_model("multi30k", "--minutes", 3)]
    paths.append(multi30k_model("multi30k-rnn", "--recipe", "attention-rnn", "--minutes", 10))
    sources, references = (path.read_text(encoding="utf-8").splitlines() for path in multi30k("test"))
    rows = []
    for name, options in OPTIONS.items():
        model = seqloom.load(paths if "ensemble" in name else paths[0], threads=1, device="cpu")
        model.predict(sources[:20], **options)  # loads the kernels
        started = time.perf_counter()
        outputs = [prediction.output for prediction in model.predict(sources, seed=0, **options)]
        speed = len(sources) / (time.perf_counter() - started)
        scores = (metric(outputs, [[text] for text in references]).value for metric in (bleu, chrf))
        rows.append([name, *(f"{score:.1f}" for score in scores), f"{speed:,.0f}"])
    print(f"{machine()}.")
    print_table(["Option", "BLEU", "chrF", "Sentences/s"], rows)


if __name__ == "__main__":
    main()
