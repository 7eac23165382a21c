"""How a benchmark is declared, how it times things, and how its figures are judged."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """A measurement. With a `yardstick` in the same unit, the target bounds their ratio."""

    what: str
    value: float
    unit: str
    yardstick: float | None = None
    yardstick_name: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def judged(self) -> float:
        return self.value if self.yardstick is None else self.value / self.yardstick

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.judged <= self.at_most) and (
            self.at_least is None or self.judged >= self.at_least
        )

    def __str__(self) -> str:
        text = f"{self.what}: {rounded(self.value)} {self.unit}"
        if self.yardstick is not None:
            text += f"; {self.yardstick_name}: {rounded(self.yardstick)} {self.unit}"
            text += f"; ratio {rounded(self.judged)}"
        for words, target in (("at most", self.at_most), ("at least", self.at_least)):
            if target is not None:
                text += f" (target: {words} {rounded(target)})"
        return text


def rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


@dataclass(frozen=True)
class Run:
    """What a benchmark is given: an empty folder, and how much work to do."""

    folder: Path
    quick: bool

    def size(self, full: int) -> int:
        """A count of files, commits or tables."""
        return max(full // 50, 1) if self.quick else full

    def rounds(self, full: int) -> int:
        return 1 if self.quick else full


type Benchmark = Callable[[Run], Iterator[Figure]]
BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(function: Benchmark) -> Benchmark:
    """Registers a function of any module in bench/. Its docstring describes it in --list."""
    BENCHMARKS[function.__name__.replace("_", "-")] = function
    return function


def milliseconds(work: Callable[[], object]) -> float:
    """Stops the clock before the result is freed."""
    started = time.perf_counter()
    _result = work()
    return (time.perf_counter() - started) * 1000


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """One for each measure. They take turns, to meet the same noise, after a round of warm-up."""
    samples = [[measure() for measure in measures] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]
