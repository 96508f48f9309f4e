"""Learning the ranker on the inner slice, and measuring there what each source adds. Its cost is bounded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgelift.compute import blocks, map_threads
from edgelift.data.histories import Histories
from edgelift.transforms.labels.content import Content
from edgelift.transforms.labels.evidence import BLEND, POPULARITY, Evidence, Users
from edgelift.transforms.labels.habits import Habits
from edgelift.transforms.labels.inner import InnerSlice, inner_slice, select
from edgelift.transforms.labels.products import top_sums
from edgelift.transforms.labels.ranker import BATCH, Examples, Ranker
from edgelift.transforms.labels.verdict import Gain, Judgement, unjudged
from edgelift.transforms.walks import uniforms

#: Below these there is nothing to learn from or to judge by.
LEAST_QUESTIONS, LEAST_ITEMS = 200, 30
#: The wrong candidates that each right one is trained against.
RIVALS = 31
#: Passes over the examples, and the most steps that they may take. A trial takes a third as many.
EPOCHS, MOST_STEPS = 12, 750
#: The questions that trials are scored on, and the recommendations that count.
JUDGED, TOP = 5000, 10
#: A source is informative if its best SHORTLIST neighbours beat a stranger's by this many standard errors.
SHORTLIST, LEAST_EVIDENCE = 30, 2.5
BLOCK_QUESTIONS = 1024


@dataclass(frozen=True)
class Fitted:
    """All that `fit` learns. With no ranker, candidates are scored by the fixed blend."""

    sources: frozenset[str]
    ranker: Ranker | None
    #: For the manifest: `verdict`, `sources`, `rows`, `recall`, `popularity_recall` and `trust`.
    summary: dict[str, Any]


def fit(histories: Histories, content: Content, seed: int, workers: int | None = None) -> Fitted:
    """Learn from the training rows alone. The result does not depend on `workers`."""
    inner = inner_slice(histories, seed)
    if len(inner.answers) < LEAST_QUESTIONS or histories.item_count < LEAST_ITEMS:
        return Fitted(frozenset(BLEND), None, unjudged(len(inner.answers)))
    study = _Study(inner, Evidence.of_all(content, Habits.of(inner.rest, content)), seed, workers)
    judgement = study.judge()
    sources = judgement.used | {POPULARITY}
    ranker = study.train(sources, np.arange(len(study.asked)), MOST_STEPS) if judgement.used else None
    return Fitted(sources, ranker, judgement.summary())


class _Study:
    """The inner slice's questions, put to tables that were built without it."""

    def __init__(self, inner: InnerSlice, evidence: Evidence, seed: int, workers: int | None) -> None:
        self.inner, self.evidence, self.seed, self.workers = inner, evidence, seed, workers
        parts = map_threads(self._examples, blocks(len(inner.answers), BLOCK_QUESTIONS), workers)
        #: The questions whose answer is among their candidates, and one example for each.
        self.asked, *examples = map(np.concatenate, zip(*parts, strict=True))
        self.examples = Examples(*examples)
        #: Users fall in two halves. A ranker that learnt from one is judged on the other.
        self.halves = uniforms(seed, inner.users, 1)[:, 0] < 0.5
        self.judged = np.random.default_rng(seed).permutation(len(inner.answers))[:JUDGED]

    def _users(self, evidence: Evidence, questions: np.ndarray) -> Users:
        return evidence.users(select(self.inner.questions, questions))

    def _answered(
        self, evidence: Evidence, questions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The questions whose answer is a candidate, their candidates, and those candidates' blend scores."""
        candidates, blend = evidence.candidates(self._users(evidence, questions))
        found = self._holds_answer(candidates, questions)
        return questions[found], candidates[found], blend[found]

    def _holds_answer(self, items: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return (items == self.inner.answers[questions, None]).any(axis=1)

    def _examples(self, block: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Priority sampling: likely rivals are drawn more often, and weighted so that the softmax is unbiased."""
        questions, candidates, blend = self._answered(self.evidence, np.asarray(block))
        appeal = np.sqrt(blend)
        priorities = appeal / (1 - uniforms(self.seed + 1, questions, candidates.shape[1]))
        priorities[candidates == self.inner.answers[questions, None]] = np.inf
        order = np.argsort(-priorities, axis=1, kind="stable")
        cut = np.take_along_axis(priorities, order[:, RIVALS + 1, None], axis=1)
        chosen, appeal = (
            np.take_along_axis(part, order[:, : RIVALS + 1], axis=1) for part in (candidates, appeal)
        )
        offsets = np.log(np.maximum(1, cut / np.maximum(appeal, 1e-20)), dtype=np.float32)
        offsets[:, 0], offsets[chosen < 0] = 0, -np.inf
        return questions, self.evidence.features(self._users(self.evidence, questions), chosen), offsets

    def train(self, sources: frozenset[str], rows: np.ndarray, most_steps: int) -> Ranker | None:
        """A ranker over the features of some sources, if there are examples enough for a batch."""
        if len(rows) < BATCH // 4:
            return None
        columns = np.flatnonzero([needs <= sources for needs in self.evidence.column_sources])
        steps = min(most_steps, max(40, EPOCHS * len(rows) // BATCH))
        ranker = Ranker.train(self.examples, rows, columns, steps, self.seed)
        return replace(ranker, hidden=ranker.hidden[:, columns])

    def _trial(self, work: tuple[frozenset[str], bool]) -> np.ndarray:
        """Which of one half's questions are answered by a labeller that has only some sources."""
        sources, half = work
        evidence = replace(self.evidence, sources=sources)
        ranker = self.train(sources, np.flatnonzero(self.halves[self.asked] != half), MOST_STEPS // 5)
        questions, candidates, scores = self._answered(
            evidence, self.judged[self.halves[self.judged] == half]
        )
        if ranker:
            scores = ranker.score(evidence.features(self._users(evidence, questions), candidates))
        best = np.argsort(np.where(candidates < 0, np.inf, -scores), axis=1, kind="stable")[:, :TOP]
        return questions[self._holds_answer(np.take_along_axis(candidates, best, axis=1), questions)]

    def _informative(self, source: str) -> bool:
        """Whether a user's neighbours hold the answer more often than a stranger's, which are as popular."""
        users = self._users(replace(self.evidence, sources=frozenset()), self.judged)
        strangers = np.roll(np.arange(len(self.judged)), 1)
        own, others = (
            self._holds_answer(
                top_sums([(rows, self.evidence.tables[source])], SHORTLIST, users.seen)[0], self.judged
            )
            for rows in (users.recent, users.recent[strangers])
        )
        return Gain.between(own, others, self.inner.users[self.judged]).exceeds(LEAST_EVIDENCE)

    def judge(self) -> Judgement:
        names, every = list(self.evidence.tables), self.evidence.sources
        subsets = [every, *(every - {name} for name in names)]
        found = map_threads(
            self._trial, [(subset, half) for subset in subsets for half in (False, True)], self.workers
        )
        with_all, *without = (
            np.isin(self.judged, np.concatenate(pair)) for pair in zip(found[::2], found[1::2], strict=True)
        )
        popularity = replace(self.evidence, sources=frozenset([POPULARITY]))
        by_popularity = self._holds_answer(
            popularity.candidates(self._users(popularity, self.judged), TOP)[0], self.judged
        )
        users = self.inner.users[self.judged]
        informative = map_threads(self._informative, names, self.workers)
        return Judgement(
            len(self.judged),
            float(with_all.mean()),
            Gain.between(with_all, by_popularity, users),
            {name: Gain.between(with_all, hits, users) for name, hits in zip(names, without, strict=True)},
            frozenset(name for name, passed in zip(names, informative, strict=True) if passed),
        )
