"""`nat` against its teacher on Multi30k test.

python benchmarks/parallel.py

The teacher is the 3-minute model of quality.py. The student has 10 minutes on one core, the teacher's decoding
of the training set included. Speeds are on one core, raw text in and raw text out.
"""

import statistics
import time
from functools import partial

from harness import RUNS, machine, multi30k, multi30k_flags, multi30k_model, print_table, train_each, verdict

import seqloom


def speed(model: seqloom.Model, beam: int, batches: list[list[str]]) -> float:
    times, predict = [], partial(model.predict, beam=beam)
    for _ in range(5):
        started = time.perf_counter()
        count = sum(len(predict(batch)) for batch in batches)
        times.append(time.perf_counter() - started)
    return count / statistics.median(times)


def main() -> None:
    teacher, test = multi30k_model("multi30k", "--minutes", 3), multi30k("test")
    (student,) = train_each(RUNS / "parallel", {"nat": ()}, *multi30k_flags(), "--minutes", 10, "--teacher", teacher)
    sentences, rows = test[0].read_text(encoding="utf-8").splitlines(), {}
    for name, path, beam in (("Teacher, beam 5", teacher, 5), ("Teacher, greedy", teacher, 1), ("`nat`", student, 1)):
        model = seqloom.load(path, threads=1, device="cpu")
        speeds = (speed(model, beam, batches) for batches in ([[each] for each in sentences[:200]], [sentences]))
        rows[name] = model.evaluate(test, metrics=["bleu"], beam=beam)["bleu"], *speeds
    print(f"{machine()}.")
    table = [[name, f"{bleu:.1f}", f"{one:,.0f}", f"{many:,.0f}"] for name, (bleu, one, many) in rows.items()]
    print_table(["Model", "BLEU", "Sentences/s, one at a time", "Batched"], table)
    beam, greedy, nat = rows.values()
    verdict("\n33 BLEU or more, and within 3 of the teacher", nat[0] >= max(33, beam[0] - 3))
    verdict("3 times as fast as even greedy search, one at a time", nat[1] >= 3 * greedy[1])


if __name__ == "__main__":
    main()
