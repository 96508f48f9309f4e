"""The training loop: epochs, early stopping, checkpoints and resuming."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from edgelift.errors import EdgeliftError
from edgelift.trainers.dataset import Dataset
from edgelift.trainers.model import Amount, ModelSettings, Monitor, Rate
from edgelift.trainers.neural.batches import Batch
from edgelift.trainers.neural.optimiser import LazyAdam
from edgelift.trainers.neural.two_tower import TwoTower, at_most_threads
from edgelift.trainers.store import Arrays, nest, unnest

Dimension = Annotated[int, Field(ge=2, le=4096, multiple_of=2)]
SECONDS_BETWEEN_CHECKPOINTS = 30.0
#: With less of a step than this, a thread waits for longer than it works.
FLOATS_PER_THREAD = 2**20


@contextmanager
def seeded(*seed: int) -> Iterator[np.random.Generator]:
    """Seed torch and a NumPy generator, and give the caller's torch its own random state back afterwards."""
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng():
        torch.manual_seed(int(rng.integers(2**63)))
        yield rng


class NetworkSettings(ModelSettings, frozen=True):
    """Validation runs every `check_every` epochs, and training stops `patience` epochs after the best one.

    With `patience=0` nothing is selected: training takes exactly `epochs`. After each epoch the rate is
    multiplied by `rate_decay`.
    """

    dimension: Dimension = 64
    epochs: PositiveInt = 100
    patience: NonNegativeInt = 6
    check_every: PositiveInt = 2
    rate: Rate = 0.01
    rate_decay: float = Field(1.0, gt=0, le=1)
    l2: Amount = 0.0


class Trainable(TwoTower):
    """A model that `Training` fits by gradient descent."""

    gradient_clip: ClassVar[float | None] = None

    @abstractmethod
    def batches(self, rng: np.random.Generator) -> Iterator[Batch]: ...

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def floats_per_step(self) -> int: ...

    def rate(self, parameter: str) -> float:
        """The learning rate of the parameter with this name."""
        return self.settings.rate

    @classmethod
    def create(cls, data: Dataset, settings: Any, seed: int) -> Self:
        with seeded(seed, 0):
            return cls(data, settings, seed).to("cuda" if torch.cuda.is_available() else "cpu")

    @classmethod
    def selects(cls, settings: Any) -> bool:
        return settings.patience > 0

    def fit(self, monitor: Monitor) -> None:
        epochs = Training(self, monitor).run()
        self.settings = self.settings.model_copy(update={"epochs": epochs, "patience": 0})


class Training:
    """Trains one network. Each epoch has a seed of its own, so a resumed run ends as an unbroken one does."""

    def __init__(self, network: Trainable, monitor: Monitor) -> None:
        settings = network.settings
        self.network, self.monitor = network, monitor
        self.optimiser = LazyAdam(network, self._rate, settings.l2, network.gradient_clip)
        self.epoch = self.best_epoch = 0
        self.best_score = -math.inf
        self.best: Arrays = {}

    def run(self) -> int:
        """Leave the network in its best state, and return the number of epochs that led to it."""
        settings, monitor = self.network.settings, self.monitor
        if monitor.checkpoint and (saved := monitor.checkpoint.load()):
            self._resume(saved)
        last_saved = time.monotonic()
        while self.epoch < settings.epochs and not self._stalled():
            monitor.progress(self.epoch, settings.epochs)
            if not math.isfinite(self.train_epoch()):
                if self.best:
                    break
                raise EdgeliftError(
                    f"{type(self.network).__name__} diverged in epoch {self.epoch}. "
                    f"Lower its learning rate, which is {settings.rate:g}, with MODEL:rate=VALUE."
                )
            if self.epoch % settings.check_every == 0 or self.epoch == settings.epochs:
                self._validate()
            if monitor.checkpoint and time.monotonic() - last_saved >= SECONDS_BETWEEN_CHECKPOINTS:
                monitor.checkpoint.save(self._snapshot())
                last_saved = time.monotonic()
        monitor.progress(self.epoch, self.epoch)
        if not self.best:
            return self.epoch
        self.network.restore(self.best)
        return self.best_epoch

    def train_epoch(self) -> float:
        """Take every step of the next epoch, and return the sum of their losses."""
        network, total = self.network, torch.zeros((), device=self.network.device)
        self.epoch += 1
        network.train()
        threads = max(1, network.floats_per_step() // FLOATS_PER_THREAD)
        with seeded(network.seed, self.epoch) as rng, torch.enable_grad(), at_most_threads(threads):
            for batch in network.batches(rng):
                loss = network.loss(batch)
                loss.backward()
                self.optimiser.step(batch.heads.numel())
                total += loss.detach()
        return float(total)

    def _rate(self, parameter: str) -> float:
        return self.network.rate(parameter) * self.network.settings.rate_decay ** (self.epoch - 1)

    def _validate(self) -> None:
        if self.monitor.validate and (score := self.monitor.validate(self.network)) > self.best_score:
            self.best_score, self.best_epoch, self.best = score, self.epoch, self.network.state()

    def _stalled(self) -> bool:
        return bool(self.best) and self.epoch - self.best_epoch >= self.network.settings.patience

    def _snapshot(self) -> Arrays:
        return {
            "position": np.array([self.epoch, self.best_epoch, self.best_score]),
            **nest("now", self.network.state()),
            **nest("best", self.best),
            **nest(
                "optimiser", {name: value.numpy(force=True) for name, value in self.optimiser.state.items()}
            ),
        }

    def _resume(self, saved: Arrays) -> None:
        epoch, best_epoch, self.best_score = saved["position"].tolist()
        self.epoch, self.best_epoch, self.best = int(epoch), int(best_epoch), unnest("best", saved)
        self.network.restore(unnest("now", saved))
        for name, value in unnest("optimiser", saved).items():
            self.optimiser.state[name].copy_(torch.from_numpy(value))
