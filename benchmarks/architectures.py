"""The encoder-decoders and the match functions on Multi30k, with equal budgets.

python benchmarks/architectures.py [--minutes M]

Each system has one core. The report and its plots go to runs/architectures.
"""

import argparse
import json

from harness import RUNS, machine, multi30k, multi30k_flags, repeated, seqloom, train_each, verdict

SYSTEMS = [
    "seq2seq",
    "attention-rnn bidirectional=none",
    "attention-rnn",
    "gnmt",
    "transformer",
    *(f"attention-rnn match={match}" for match in ("dot", "cosine", "bilinear", "additive")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=4)
    folder = RUNS / "architectures"
    common = *multi30k_flags(), "--minutes", parser.parse_args().minutes
    train_each(folder, dict.fromkeys(SYSTEMS, ()), *common)
    report = *repeated("--recipe", SYSTEMS), *repeated("--test", multi30k("test")), "--threads", 1, "--resume"
    print(f"{machine()}.\n\n{seqloom('compare', *common, *report, '--out', folder).output}")
    scores = {r["name"]: r["score"] for r in json.loads((folder / "results.json").read_bytes())["results"]}
    verdict("seq2seq at 24 or more", scores["seq2seq"] >= 24)
    verdict("attention-rnn at 35 or more", scores["attention-rnn"] >= 35)


if __name__ == "__main__":
    main()
