"""What to measure, and how much work to spend on it."""

from dataclasses import dataclass
from numbers import Integral, Real

from edgelift.errors import EdgeliftError

MEASURES = ("curvature", "hyperbolicity")
MOST_SAMPLES = 10**11
#: How long `exact` searches for δ in each graph, unless told. The search can take days.
EXACT_SECONDS = 60.0


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.5
    exact: bool = False
    only: str | None = None
    samples: int | None = None
    time_limit: float | None = None
    seed: int = 0
    workers: int | None = None
    #: What counts as quick for one measure of one graph, in steps of about a nanosecond on one core.
    #: Steps are counted, not timed, so that results do not depend on the machine.
    budget: float = 8e9

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise EdgeliftError(
                f"--alpha is the share of mass that stays put: give 0 to 1, not {self.alpha!r}."
            )
        if self.only not in (None, *MEASURES):
            raise EdgeliftError(f"--only is {' or '.join(MEASURES)}, not {self.only!r}.")
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit > 0):
            raise EdgeliftError(f"--time-limit is a number of seconds above 0, not {self.time_limit!r}.")
        if self.time_limit is not None and self.samples is not None:
            raise EdgeliftError(
                "--samples skips the search for exact δ, which --time-limit is for. Give one."
            )
        for name, least, most in (("samples", 1, MOST_SAMPLES), ("seed", 0, 2**63 - 1), ("workers", 1, 4096)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
                raise EdgeliftError(f"--{name} is a whole number from {least} to {most:,}, not {value!r}.")

    def wants(self, measure: str) -> bool:
        return self.only in (None, measure)

    @property
    def seconds(self) -> float | None:
        """The time for the search for exact δ, when that is asked for."""
        return self.time_limit or (EXACT_SECONDS if self.exact else None)
