"""The things that hold spikes, seen alike by plots and exports."""

from dataclasses import dataclass
from typing import TypeAlias

from .errors import InvalidError
from .outputs import Outputs, Spikes
from .trials import Trial, Trials

Recorded: TypeAlias = Spikes | Outputs | Trial | Trials
"""Spikes, or a Step's result or one or more trials that were asked for spikes."""


@dataclass(frozen=True)
class Recording:
    spikes: Spikes
    trial: Trial | None = None

    @property
    def start(self) -> float:
        """In seconds, as is `stop`."""
        return self.spikes.first_step * self.spikes.dt_ms / 1000

    @property
    def stop(self) -> float:
        return (self.spikes.first_step + len(self.spikes.per_step)) * self.spikes.dt_ms / 1000

    @property
    def numbers(self) -> dict[str, int]:
        """What tells a trial from the others, and reruns it."""
        trial = self.trial
        return (
            {} if trial is None else {"trial": trial.trial, "condition": trial.condition, "seed": trial.seed}
        )


def recordings(source: Recorded) -> list[Recording]:
    if isinstance(source, Spikes):
        return [Recording(source)]
    if isinstance(source, Outputs):
        return [Recording(source.spikes)]
    if isinstance(source, Trial):
        return [Recording(source.spikes, source)]
    if isinstance(source, Trials) and len(source):
        return [Recording(trial.spikes, trial) for trial in source]
    raise InvalidError(
        f"expected spikes, or a Step or trials run with spikes=True, not {type(source).__name__}"
    )
