"""How far a stage has come, by steps or by the clock, and the learning rate there."""

import math

from lalia.training.stage import History, Stage

MIN_WARMUP_STEPS = 5
_FORWARD_SHARE = 0.35
_VALIDATION_SHARE = 0.1


class Schedule:
    def __init__(self, stage: Stage, history: History, steps_an_epoch: int) -> None:
        self._stage, self._history = stage, history
        by_epochs = math.inf if stage.epochs is None else math.ceil(stage.epochs * steps_an_epoch)
        self._steps = min(math.inf if stage.steps is None else stage.steps, by_epochs)
        # What the last validation costs, in steps: the clock must leave room for it.
        valid = sum(task.objective.length(e) / task.batch_size for task in stage.tasks for e in task.valid)
        self._closing_steps = _FORWARD_SHARE * valid / len(stage.tasks)
        self._a_step = math.inf

    def record(self, seconds: float) -> None:
        """Note how long a step took. The first ones are slow, so a slower one moves the estimate only a little."""
        self._a_step = min(seconds, 1.1 * self._a_step)

    def progress(self, ahead: float = 0.0) -> float:
        """From 0 to 1, `ahead` steps from now."""
        history = self._history
        by_steps = (history.step + ahead) / self._steps
        if history.allowance is None or not history.step:
            return min(by_steps, 1.0)
        a_step = min(self._a_step, history.seconds / history.step)
        seconds = max(history.allowance - (self._closing_steps + 1) * a_step, history.allowance / 2, 1e-9)
        return min(max(by_steps, (history.seconds + ahead * a_step) / seconds), 1.0)

    @property
    def rate(self) -> float:
        step, stage = self._history.step, self._stage
        if stage.warmup_steps:
            if step < stage.warmup_steps:
                return stage.rate * (step + 1) / stage.warmup_steps
            return stage.rate * (1 - self.progress()) / (1 - self.progress() * stage.warmup_steps / step)
        rising = 1.0
        if stage.warmup:
            rising = min(self.progress(1) / stage.warmup if step else 0.1, (step + 1) / MIN_WARMUP_STEPS)
        falling = stage.floor + (1 - stage.floor) * (1 - self.progress()) / (1 - stage.warmup)
        return stage.rate * min(rising, falling, 1.0)

    @property
    def seconds_left(self) -> float:
        done = max(self.progress(), 1e-9)
        return self._history.seconds * (1 - done) / done

    def passed_validation_point(self, before: float) -> bool:
        """Against the clock, one before the end is skipped if it would cost too much of the training."""
        history, count, now = self._history, self._stage.validations, self.progress()
        since = history.step - (history.validations[-1][0] if history.validations else 0)
        affordable = history.allowance is None or now >= 1 or self._closing_steps <= _VALIDATION_SHARE * since
        return affordable and math.floor(now * count + 1e-9) > math.floor(before * count + 1e-9)

    @property
    def over(self) -> bool:
        history = self._history
        no_better = sum(step > (history.best_step or 0) for step, _ in history.validations)
        return self.progress() >= 1 or no_better >= self._stage.patience
