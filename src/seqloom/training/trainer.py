"""The one training loop."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from seqloom.data.batches import Pairs, Shuffler, evened
from seqloom.errors import SeqloomError
from seqloom.kernels.hardware import row_multiple
from seqloom.kernels.workers import Workers
from seqloom.models.network import Network
from seqloom.training.budget import Budget, Clock, rate_factor, working_time
from seqloom.training.checkpoint import RunState, Saver, restore
from seqloom.training.display import Display
from seqloom.training.graphed import GradientGraphs
from seqloom.training.interrupts import stop_requests
from seqloom.training.objectives.likelihood import Objective
from seqloom.training.optimizer import Optimizer
from seqloom.training.settings import Settings
from seqloom.training.stepping import average, gradients, learning
from seqloom.training.team import Team
from seqloom.training.validation import Validator

MOST_BAD_STEPS = 10  # in a row, with a loss or gradient that is not finite
SAVE_EVERY = 60  # seconds, at the longest
FEWEST_STEPS_BETWEEN = 25  # two validations
VALIDATION_SHARE = 0.04  # of a timed run
EXIT_SECONDS = 0.8  # for loading the result and leaving Python


@dataclass
class Tally:
    """Training since the last validation."""

    loss: float = 0.0
    count: int = 0
    steps: int = 0
    seconds: float = 0.0


class Trainer:
    def __init__(
        self,
        network: Network,
        objective: Objective,
        pairs: Pairs,
        shuffler: Shuffler,
        validator: Validator,
        settings: Settings,
        state: RunState,
        saver: Saver,
        display: Display,
        team: Team,
    ) -> None:
        self.network, self.objective, self.pairs, self.validator = network.train(), objective, pairs, validator
        self.settings, self.state, self.saver, self.display = settings, state, saver, display
        self.shuffler, self.team, self.graphs = shuffler, team, GradientGraphs.of(network, objective)
        weights = {name: tensor.detach() for name, tensor in learning(network, objective).items()}
        self.optimizer = Optimizer(weights, settings)
        self.shuffler.position = state.position
        self.best = {name: tensor.clone() for name, tensor in network.weights().items()}
        self._groups = {"weights": weights, "best": self.best, "optimizer": self.optimizer.state()}
        self._tally, self._bad_steps, self._validating, self._saved_at = Tally(), 0, 0.0, 0.0

    def restore(self, tensors: dict[str, Tensor]) -> None:
        restore(self._groups, tensors)

    def run(self, workers: Workers, started: float, asked: bool) -> bool:
        """Train to the end of the budget. False if it was interrupted first. The last two are as in `Clock`."""
        state = self.state
        self.clock = clock = Clock(Budget(**state.budget), started, state.seconds, state.progress, asked)
        clock.reserve = EXIT_SECONDS
        team, stopping = self.team, 0.0
        team.check_agreement(f"{self.saver.identity} {state.step} {state.parts}")
        with stop_requests() as stop, self.display:
            if team.leads:
                self.validator.warm_up(self.network, workers)
            while clock.progress < 1 and not stopping:
                before = clock.progress
                self._step(workers)
                if team.leads:
                    self._keep(before, workers)
                clock.progress, stopping = team.total(clock.progress * team.leads, stop.is_set())
            if team.leads and clock.progress < 1 and self._tally.steps:
                self._validate(workers, interrupted=True)
        team.total(0)  # the others wait here until the model is saved
        return clock.progress >= 1

    def _keep(self, before: float, workers: Workers) -> None:
        if self.clock.progress >= 1 or self._validation_due(before):
            self._validate(workers)
        elif not self._saved_at or working_time() - self._saved_at > SAVE_EVERY:
            self._save(self.network.weights() if self.state.merit is None else self.best, self.state.findings)

    def _step(self, workers: Workers) -> None:
        began, state, settings, device = working_time(), self.state, self.settings, self.network.device
        multiple = row_multiple(device, settings.precision)
        own = self.shuffler.next(state.parts)[self.team.rank :: self.team.size]
        taken = (self.pairs.take(run) for part in own for run in evened(part, self.shuffler.sizes))
        parts = [(self.graphs and self.graphs.batch(part)) or part.batch(device, multiple) for part in taken]
        progress, seed = self.clock.progress, (self.shuffler.seed, state.step)
        grads, loss, count = gradients(
            self.network, self.objective, parts, progress, seed, settings.precision, workers, self.team, self.graphs
        )
        if math.isfinite(loss) and average(grads, count, settings.clip_norm):
            rate = settings.learning_rate * rate_factor(
                state.step, progress, settings.warmup_steps, settings.decay_share
            )
            self.optimizer.step(grads, rate, state.step + 1, workers)
            self._bad_steps, self._tally.loss, self._tally.count = 0, self._tally.loss + loss, self._tally.count + count
        else:
            self._bad_steps += 1
            self.display.note(f"Step {state.step + 1} was skipped: its loss or gradient is not finite.")
            if self._bad_steps >= MOST_BAD_STEPS:
                raise self._divergence()
        state.step += 1
        seconds = working_time() - began
        self._tally.steps, self._tally.seconds = self._tally.steps + 1, self._tally.seconds + seconds
        self.clock.advance(state.step, seconds)
        self.display.progress(self.clock.progress, state.step, loss / count, self.clock.seconds_left(state.step))

    def _divergence(self) -> SeqloomError:
        kept = " The best model so far is kept." if self.state.merit else ""
        return SeqloomError(
            f"Training stopped at step {self.state.step}: the loss is no longer finite.{kept} Train again with a "
            f"lower rate, such as --set learning_rate={min(self.settings.learning_rate / 4, 0.002):.2g}."
        )

    def _validation_due(self, before: float) -> bool:
        """Whether the last step crossed one of the evenly spaced marks. Under --steps, time plays no part."""
        budget, marks = self.clock.budget, self.settings.validations
        if budget.steps:
            return self.state.step % max(FEWEST_STEPS_BETWEEN, math.ceil(budget.steps / marks)) == 0
        affordable = self._validating <= VALIDATION_SHARE * self.clock.elapsed
        return int(self.clock.progress * marks) > int(before * marks) and affordable

    def _validate(self, workers: Workers, interrupted: bool = False) -> None:
        """Score the weights, and keep them if they are the best.

        After an interruption they are offered for use but not remembered as the best, so that a resumed run
        chooses among the same candidates as an unbroken one.
        """
        began, state, tally, weights = working_time(), self.state, self._tally, self.network.weights()
        verdict = self.validator(self.network, workers)
        if not (tally.count and all(map(math.isfinite, verdict.scores.values())) and _finite(weights)):
            raise self._divergence()
        self._bad_steps = 0  # these weights have just proved sound
        better = verdict.beats(state.merit, self.clock.progress >= 1)
        if better and not interrupted:
            state.merit, state.findings = verdict.merit, verdict.findings
            for name, tensor in weights.items():
                self.best[name].copy_(tensor)
        record = {
            "step": state.step,
            "epoch": round(self.shuffler.epochs, 3),
            "progress": round(self.clock.progress, 4),
            "seconds": round(self.clock.elapsed, 2),
            "loss": tally.loss / tally.count,
            "tokens_per_second": round(tally.count / tally.seconds),
            "dev": verdict.scores,
            "best": better,
            "samples": verdict.samples,
        }
        state.log.append(record)
        self._save(*((weights, verdict.findings) if better else (self.best, state.findings)))
        self.display.validation(record | {"seconds_left": self.clock.seconds_left(state.step)})
        self._tally, seconds = Tally(), working_time() - began
        self._validating, self.clock.reserve = self._validating + seconds, 1.2 * seconds + EXIT_SECONDS

    def _save(self, weights: dict[str, Tensor], findings: dict[str, Any]) -> None:
        if self._bad_steps or not _finite(self.network.weights()):
            return  # the last checkpoint is better than one that may be broken
        state = self.state
        state.position, state.progress, state.seconds = self.shuffler.position, self.clock.progress, self.clock.elapsed
        self.saver.save(state, self._groups, weights, findings)
        self._saved_at = working_time()


def _finite(weights: dict[str, Tensor]) -> bool:
    return all(bool(tensor.sum().isfinite()) for tensor in weights.values())
