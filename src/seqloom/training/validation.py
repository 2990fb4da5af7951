"""Judging the model on the dev set while it trains."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from statistics import mean
from typing import Any

import numpy as np

from seqloom.codecs.codec import Codec
from seqloom.data.corpus import Example, merge_references
from seqloom.data.limits import Limits
from seqloom.inference.confidence import Calibration
from seqloom.inference.decoding import Decoding
from seqloom.inference.engine import NetworkEngine
from seqloom.inference.evaluation import NLL, PERPLEXITY, evaluate, metrics_for
from seqloom.inference.lookups import composed
from seqloom.inference.predictor import Predictor
from seqloom.inference.results import Prediction, Score
from seqloom.kernels.hardware import decoding_precision
from seqloom.kernels.workers import Workers
from seqloom.metrics import captions
from seqloom.metrics.labels import ACCURACY, FOR_LABELS
from seqloom.metrics.sentences import Similarity, edit_similarity, sentence_chrf
from seqloom.metrics.text import METRICS
from seqloom.models.network import Network

UNSPACED = re.compile(f"[{captions.UNSPACED}]")
MOST_SOURCES = 2000  # of the dev set, spread over it
WORST = 20  # examples in the report


@dataclass(frozen=True)
class Verdict:
    scores: dict[str, float]
    merit: list[float]  # the greater list is the better model, and of equals the later
    samples: list[dict[str, Any]]
    findings: dict[str, Any]  # the `calibration` of confidence, and the `worst` examples
    noise: float = 0.0  # the standard error of the first merit, if that is a share of exact matches

    def beats(self, merit: list[float] | None, final: bool) -> bool:
        """The last weights are annealed, and so are better unless the dev set clearly says otherwise."""
        return merit is None or [each + self.noise * final for each in self.merit[:1]] + self.merit[1:] >= merit


def choose_metrics(examples: list[Example], codec: Codec) -> list[str]:
    """What to select by, in order of precedence.

    Sentences have many right answers, so they get partial credit. Words are right or wrong. The later
    metrics break ties, so that selection also moves while the first is still at zero.
    """
    if codec.writes:
        return [NLL]
    if codec.structure.labelled:
        return [ACCURACY]
    if not codec.source_count or codec.structure.parts == "turns":  # any number of outputs would be right
        return [PERPLEXITY]
    targets, kind = [example.targets[0] for example in examples], codec.kinds[0]
    if (
        kind in ("image", "video")
        and len(examples) > 1
        and mean(len(e.targets) for e in merge_references(examples)) > 1.5
    ):
        return ["cider"]
    if kind in ("audio", "video", "strokes") and not any(map(UNSPACED.search, targets[:20])):
        return ["wer", "cer"]
    ideographic = codec.target.kind == "characters" and len(codec.vocabulary.outputs) > 500
    if codec.target.kind == "subwords" or ideographic:
        long = mean(len(target) if ideographic else target.count(" ") + 1 for target in targets) >= 6
        return ["bleu" if long else "chrf"]
    return ["exact_match", "cer"]


class Validator:
    """Greedy decoding of the dev set, through the same code and precision as `seqloom evaluate`."""

    def __init__(
        self, examples: list[Example], codec: Codec, limits: Limits, metric: str, trained: Collection[str] = ()
    ) -> None:
        """Examples whose keys are among the `trained` ones would mislead the calibration of confidence."""
        keys = list(dict.fromkeys(example.key for example in examples))
        kept = set(keys[:: math.ceil(len(keys) / MOST_SOURCES)])
        self.examples, self.codec, self.limits = [e for e in examples if e.key in kept], codec, limits
        self.keeps_last, self.trained, usual = metric == "last", trained, choose_metrics(self.examples, codec)
        self.partial_credit = usual[0] in ("bleu", "chrf", "cider", PERPLEXITY)
        first = usual if metric in ("auto", "last") else metrics_for(codec, [metric])
        self.metrics = list(dict.fromkeys([*first, NLL if codec.writes else PERPLEXITY]))

    def _evaluate(self, network: Network, examples: list[Example], workers: Workers) -> Any:
        engine = NetworkEngine(network, self.codec, decoding_precision(network.device))
        predictor = Predictor(engine, self.codec, self.limits)
        return evaluate(predictor, examples, self.metrics, Decoding(beam=1), workers)

    def warm_up(self, network: Network, workers: Workers) -> None:
        """Compile the decoding kernels, so that a validation's duration predicts the next one's."""
        self._findings(self._evaluate(network, self.examples[:2], workers)[1])

    def __call__(self, network: Network, workers: Workers) -> Verdict:
        results, outputs = self._evaluate(network, self.examples, workers)
        scores = {name: results[name] for name in self.metrics if results[name] is not None}
        merit = [
            v if name in FOR_LABELS or (name in METRICS and METRICS[name].higher_is_better) else -v
            for name, v in scores.items()
        ]
        shown = [(e, p) for e, p in outputs[len(outputs) // 4 :: len(outputs) // 2 + 1] if isinstance(p, Prediction)]
        samples = [self._record(example, prediction) for example, prediction in shown]
        noise = math.sqrt(merit[0] * (100 - merit[0]) / len(outputs)) if self.metrics[0] == "exact_match" else 0
        return Verdict(scores, [0.0] if self.keeps_last else merit, samples, self._findings(outputs), noise)

    def _record(self, example: Example, answer: Prediction | Score) -> dict[str, Any]:
        cut = 200 if not self.codec.plain or self.codec.structure.parts else None  # strokes and documents are long
        output = answer.output if isinstance(answer, Prediction) else None
        return {"source": [s[:cut] for s in example.source], "output": output, "reference": example.targets[0][:cut]}

    def _findings(self, answers: list[tuple[Example, Any]]) -> dict[str, Any]:
        """The worst examples have the outputs least like a reference; or with no outputs, the least likely tokens."""
        answers, calibration = [(e, a) for e, a in answers if a.score is not None], None
        if answers and isinstance(answers[0][1], Prediction):
            quality = _nearest(answers, sentence_chrf if self.partial_credit else edit_similarity)
            if fresh := [n for n, (example, _) in enumerate(answers) if example.key not in self.trained]:
                measure: Any = "chrf" if self.partial_credit else "exact_match"
                right = quality if self.partial_credit else (quality == 1).astype(float)
                calibration = Calibration.fit(measure, [answers[n][1].evidence for n in fresh], right[fresh])
        else:
            quality = np.array([score.score / score.tokens for _, score in answers])
        worst = [n for n in np.argsort(quality, kind="stable")[:WORST] if quality[n] < 1]
        records = [self._record(*answers[n]) | {"line": answers[n][0].line} for n in worst]
        return {"calibration": calibration, "worst": records}


def _nearest(answers: list[tuple[Example, Prediction]], similarity: Similarity) -> np.ndarray:
    """Each output's similarity to the nearest of its references."""
    pairs = [(composed(p.output), composed(target)) for example, p in answers for target in example.targets]
    starts = np.cumsum([0, *(len(example.targets) for example, _ in answers[:-1])])
    return np.maximum.reduceat(similarity(*zip(*pairs, strict=True)), starts)
