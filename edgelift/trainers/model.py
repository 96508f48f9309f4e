"""What every model offers, and what it may ask of its caller while it fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import pydantic

from edgelift.trainers.dataset import Dataset
from edgelift.trainers.scorers import Scorer
from edgelift.trainers.store import Arrays, Slot

#: Settings end far beyond any use, but before a slip of the finger overflows a float or takes days.
Count = Annotated[int, pydantic.Field(ge=1, le=4096)]
SmallCount = Annotated[int, pydantic.Field(ge=1, le=256)]
Weight = Annotated[float, pydantic.Field(gt=0, le=1e6)]
Amount = Annotated[float, pydantic.Field(ge=0, le=1e6)]
Rate = Annotated[float, pydantic.Field(gt=0, le=10)]
Share = Annotated[float, pydantic.Field(ge=0, lt=1)]


class Settings(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What a user may write after a model's name."""


@dataclass(frozen=True)
class Monitor:
    """`validate` gives a model's validation score; without it, a model has nothing left to select."""

    validate: Callable[["Model"], float] | None = None
    checkpoint: Slot | None = None
    progress: Callable[[int, int], None] = lambda done, total: None


class Model(ABC):
    """Scores items for users. After `fit`, `settings` holds what validation chose."""

    Settings: ClassVar[type[Settings]] = Settings
    #: Whether the seed changes the result.
    seeded: ClassVar[bool] = True
    #: How many users judge the candidates in validation.
    validation_users: ClassVar[int] = 10_000
    #: Whether `node_points` are in the Poincaré ball.
    hyperbolic: ClassVar[bool] = False

    def __init__(self, data: Dataset, settings: Any, seed: int) -> None:
        super().__init__()
        self.data, self.settings, self.seed = data, settings, seed

    @classmethod
    def create(cls, data: Dataset, settings: Any, seed: int) -> "Model":
        """A model that is ready to be fitted or restored."""
        return cls(data, settings, seed)

    @classmethod
    def check(cls, data: Dataset, settings: Any) -> None:
        """Refuse data that the model cannot take, before anything is trained."""
        return

    @classmethod
    def memory(cls, data: Dataset, settings: Any) -> dict[str, int]:
        """Roughly the bytes that fitting needs, by the setting that they grow with, or "" for none."""
        return {}

    @classmethod
    @abstractmethod
    def selects(cls, settings: Any) -> bool:
        """Whether these settings leave a choice to validation."""

    @abstractmethod
    def fit(self, monitor: Monitor) -> None: ...

    @abstractmethod
    def scoring(self) -> AbstractContextManager[Scorer]:
        """A scorer, which several threads may call while the context is open."""

    @abstractmethod
    def state(self) -> Arrays:
        """What `restore` needs, beside the data and the settings."""

    @abstractmethod
    def restore(self, state: Arrays) -> None: ...

    @abstractmethod
    def parameter_count(self) -> int: ...

    def node_points(self) -> np.ndarray | None:
        """Each node's place in the model's space, if it embeds the whole graph."""
        return None
