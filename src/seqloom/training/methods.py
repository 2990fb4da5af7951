"""The settings that choose how a model learns, and the objective that they add up to."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, Self

from pydantic import model_validator

from seqloom.codecs.codec import Codec
from seqloom.codecs.media.choice import Wishes
from seqloom.codecs.structure import FLAT, Structure
from seqloom.data.corpus import Example
from seqloom.data.limits import Limits
from seqloom.functions import function_of
from seqloom.metrics.sentences import SIMILARITIES, find_similarity
from seqloom.training.objectives import penalties
from seqloom.training.objectives.augmentation import Augmentation, change_for
from seqloom.training.objectives.disturbances import Corruption, Disguise, Disturbance
from seqloom.training.objectives.feeding import OwnOutput, teacher_forcing
from seqloom.training.objectives.likelihood import Likelihood, Objective
from seqloom.training.objectives.rewards import Judge, MinimumRisk, Mixture, PolicyGradient
from seqloom.training.settings import Settings, chosen, function, setting

stepwise = partial(setting, needs=("stepwise", "texts"))
SIGNALS = ("audio", "video", "strokes")
attending = partial(setting, needs=("stepwise", "attends"))
pointing = partial(setting, needs=("stepwise", "attends", "texts"), reads=("text",))
ON_LIKELIHOOD = ("feed", "corruption", "attention_regulariser", "guided_attention", "pacing", "attention_penalty")


class Methods(Settings):
    backbone: str = setting(
        "auto", "A pretrained image model's hub name or folder, or scratch", reads=("image", "video"), fixed=True
    )
    grid: int = setting(7, "Cells along a side of a backbone's features", reads=("image",), fixed=True, ge=1, le=31)
    frame_rate: float = chosen("Frames of video to read for each second", reads=("video",), fixed=True, gt=0, le=240)
    augment: float = setting(1.0, "Strength of random changes to the source", reads=SIGNALS, ge=0, le=4)
    ctc: float = chosen("Share of the loss for CTC on the encoder", reads=SIGNALS, fixed=True, ge=0, lt=1)

    copying: bool = pointing(False, "Let the output copy tokens of the source", fixed=True)
    coverage: float = pointing(0.0, "Weight of the cost of looking at a token twice", given="copying", fixed=True, ge=0)
    disguise: float = pointing(
        0.2, "Chance of disguising a source token, to teach copying", given="copying", ge=0, lt=1
    )

    feed: Literal["reference", "sample", "best", "distribution"] = stepwise(
        "reference", "What the decoder may get in place of the reference"
    )
    schedule: Literal["linear", "exponential", "inverse-sigmoid", "constant"] = stepwise(
        "inverse-sigmoid", "How the chance of the reference falls", given="feed"
    )
    reference_share: float = stepwise(0.6, "The chance of the reference at the end", given="feed", ge=0, le=1)
    feed_top: int = stepwise(0, "Tokens of a distribution to feed; 0 is all", given="feed=distribution", ge=0)
    corruption: float = stepwise(0.0, "Chance of replacing a decoder input by a random token", ge=0, lt=1)

    objective: Literal["likelihood", "reinforce", "mixer", "self-critical", "minimum-risk"] = stepwise(
        "likelihood", "What to optimise"
    )
    reward: Any = function(
        "bleu", "Of an output", [*SIMILARITIES, "cider"], needs=("stepwise", "texts"), given="objective"
    )
    samples: int = stepwise(4, "Outputs to reward for each source", given="objective", ge=1, le=1000)
    sharpness: float = stepwise(0.1, "Power of the candidates' probabilities", given="objective=minimum-risk", gt=0)
    likelihood_weight: float = stepwise(0.0, "Of cross-entropy, beside the reward", given="objective", ge=0)

    attention_regulariser: float = attending(0.0, "Weight of the cost of uneven attention", ge=0)
    regulariser_target: float = attending(1.0, "Attention due to each input", given="attention_regulariser")
    guided_attention: float = attending(0.0, "Weight of the cost of leaving the diagonal", ge=0)
    guided_width: float = attending(0.2, "Of that diagonal", given="guided_attention", gt=0)
    pacing: float = attending(0.0, "Weight of the cost of not moving evenly through the source", ge=0)
    attention_penalty: Any = function("none", "A cost of your own", ["none"], needs=("stepwise", "attends"))

    @model_validator(mode="after")
    def methods_combine(self) -> Self:
        if self.feed != "reference" and self.reference_share == 0 and self.schedule not in ("linear", "constant"):
            raise ValueError(f"The {self.schedule} schedule never reaches reference_share=0. Use linear or constant.")
        if self.objective == "minimum-risk" and self.samples < 2:
            raise ValueError("objective=minimum-risk compares candidates, so it needs samples=2 or more.")
        if self.objective != "likelihood" and not self.likelihood_weight:
            for name in filter(self.changed, ON_LIKELIHOOD):
                raise ValueError(
                    f"{name} changes the cross-entropy, which objective={self.objective} replaces. "
                    "Leave one out, or keep both with likelihood_weight=0.05."
                )
        return self

    @property
    def effort(self) -> float:
        """Roughly what a token costs in training, beside plain teacher forcing."""
        rewarding = 0 if self.objective == "likelihood" else self.samples + bool(self.likelihood_weight)
        return (
            max(1, rewarding) * {"reference": 1, "distribution": 2}.get(self.feed, 1.4) * (1.3 if self.copying else 1)
        )

    @property
    def selection(self) -> str:
        """The dev metric that picks the model to keep: by default the one that is rewarded, if any."""
        if self.metric != "auto" or self.objective == "likelihood":
            return self.metric
        return {"bleu": "bleu", "chrf": "chrf", "edit": "cer", "cider": "cider"}.get(self.reward, "auto")

    @property
    def structure(self) -> Structure:
        return FLAT

    @property
    def disabled(self) -> frozenset[str]:
        """The recipe's abilities that these settings turn off."""
        return frozenset()

    def wishes(self) -> Wishes:
        return Wishes(**{name: getattr(self, name) for name in Wishes._fields if hasattr(self, name)})

    def make_objective(self, codec: Codec, limits: Limits, examples: Iterable[Example]) -> Objective:
        """`examples` are those behind the training pairs."""
        if self.objective == "likelihood":
            return self._likelihood(codec)
        if self.reward == "cider":
            judge = Judge.by_cider(list(examples), codec, limits)
        else:
            judge = Judge(find_similarity(self.reward, "reward"), codec, limits)
        if self.objective == "minimum-risk":
            reward: Objective = MinimumRisk(judge, self.samples, self.sharpness)
        else:
            self_critical, mixer = self.objective == "self-critical", self.objective == "mixer"
            reward = PolicyGradient(judge, self.samples, self.width, self_critical, mixer)
        return Mixture(reward, self._likelihood(codec), self.likelihood_weight) if self.likelihood_weight else reward

    def disturbances(self, codec: Codec) -> list[Disturbance]:
        disturbances: list[Disturbance] = []
        if self.augment and (change := change_for(codec.reads)):
            disturbances.append(Augmentation(change, self.augment))
        if self.copying and self.disguise:
            disturbances.append(Disguise(self.disguise, codec.vocabulary.size))
        if self.corruption:
            disturbances.append(Corruption(self.corruption, codec.vocabulary.output_size))
        return disturbances

    def _likelihood(self, codec: Codec) -> Likelihood:
        own = OwnOutput(self.feed, self.schedule, self.reference_share, self.feed_top)
        costs: list[tuple[float, penalties.Penalty]] = [
            (self.attention_regulariser, partial(penalties.regulariser, target=self.regulariser_target)),
            (self.guided_attention, partial(penalties.guided, width=self.guided_width)),
            (self.pacing, penalties.pacing),
            (self.coverage, penalties.coverage),
        ]
        if self.attention_penalty != "none":
            costs.append((1.0, function_of(self.attention_penalty, "attention_penalty")))
        feeding = teacher_forcing if self.feed == "reference" else own
        return Likelihood(self.label_smoothing, feeding, self.disturbances(codec), [cost for cost in costs if cost[0]])
