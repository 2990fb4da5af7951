"""Times one decoder from raw text to raw text. Each runs this file in its own environment, and prints JSON.

python stopwatch.py '{"engine": "seqloom", "model": ..., "inputs": ..., "cores": 1, "trials": [{"beam": 5, ...}]}'
"""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

Decode = Callable[[list[str]], list[str]]


def seqloom(model: str, cores: int, beam: int, **_: object) -> Decode:
    import seqloom

    loaded = seqloom.load(model, threads=cores, device="cpu")
    return lambda lines: [prediction.output for prediction in loaded.predict(lines, beam=beam)]


def ctranslate2(
    model: str, cores: int, beam: int, limits: dict, batch: int = 1, workers: int = 1, **_: object
) -> Decode:
    """Sorted by length, each batch with the limit on its outputs that seqloom has."""
    import ctranslate2
    import sentencepiece

    cutter = sentencepiece.SentencePieceProcessor(f"{model}/tokenizer.model")
    engine = ctranslate2.Translator(model, compute_type="int8", inter_threads=workers, intra_threads=cores // workers)

    def decode(lines: list[str]) -> list[str]:
        pieces = [cutter.encode(line, out_type=str) for line in lines]
        order, waiting, outputs = sorted(range(len(lines)), key=lambda n: -len(pieces[n])), [], [""] * len(lines)
        for start in range(0, len(order), batch):
            given = [pieces[n] for n in order[start : start + batch]]
            most = math.ceil(limits["ratio"] * (len(given[0]) + 1)) + limits["slack"]
            waiting += engine.translate_batch(given, beam_size=beam, max_decoding_length=most, asynchronous=True)
        for number, result in zip(order, waiting, strict=True):
            outputs[number] = cutter.decode(result.result().hypotheses[0])
        return outputs

    return decode


def main(engine: str, model: str, inputs: str, cores: int, trials: list[dict]) -> None:
    """A trial decodes `count` inputs `repeats` times, together or `singly`, and the fastest time counts."""
    results = []
    for trial in trials:
        lines = Path(inputs).read_text(encoding="utf-8").splitlines()[: trial.get("count")]
        calls, times = [[line] for line in lines] if trial.get("singly") else [lines], []
        for _ in range(trial.get("repeats", 1)):  # loading anew, since seqloom remembers how it has cut a word
            decode = {"seqloom": seqloom, "ctranslate2": ctranslate2}[engine](model, cores, **trial)
            decode(lines[:4])
            started = time.perf_counter()
            outputs = [output for call in calls for output in decode(call)]
            times.append(time.perf_counter() - started)
        results.append({"speed": len(lines) / min(times), "outputs": outputs})
    print(json.dumps(results))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
