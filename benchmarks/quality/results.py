"""What a task returns."""

from dataclasses import dataclass, field
from typing import Any

from .metrics import Estimate, mean_interval, wilson


@dataclass
class Sample:
    """One generated text, without its opening, and the verdicts on it."""

    target: str
    opening: str
    text: str
    nll: float
    flags: dict[str, bool]
    values: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)


@dataclass
class Result:
    """One method on one task."""

    task: str
    method: str
    options: dict[str, Any]
    samples: list[Sample]

    @property
    def label(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{self.method} ({options})" if options else self.method

    def summary(self) -> dict[str, Estimate]:
        """The rate of each flag and the mean of each value, with 95% intervals."""
        first = self.samples[0]
        return {
            **{name: wilson([sample.flags[name] for sample in self.samples]) for name in first.flags},
            **{name: mean_interval(sample.values[name] for sample in self.samples) for name in first.values},
            "nll": mean_interval(sample.nll for sample in self.samples),
        }

    def by_target(self) -> dict[str, "Result"]:
        groups: dict[str, list[Sample]] = {}
        for sample in self.samples:
            groups.setdefault(sample.target, []).append(sample)
        return {target: Result(self.task, self.method, self.options, group) for target, group in groups.items()}

    def __str__(self) -> str:
        figures = "  ".join(f"{name} {estimate.value:.2f}" for name, estimate in self.summary().items())
        return f"{self.task}, {self.label}, n={len(self.samples)}: {figures}"
