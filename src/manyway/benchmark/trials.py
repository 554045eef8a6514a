"""One method on one episode."""

import time
from dataclasses import dataclass, replace

import numpy as np

from manyway.arrays import Ints, blocks
from manyway.episodes import Episode
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.methods import Method
from manyway.fitting.settling import without_bursts
from manyway.heads.prototypes import with_linear
from manyway.heads.source import ArraySource, FeatureSource
from manyway.heads.state import ScoringState
from manyway.heads.task import Task


@dataclass(frozen=True)
class Trial:
    accuracy: float
    # Adapting to the support, and then answering too. Frozen features are given.
    adapting: float
    seconds: float
    learners: list[str]
    flat_steps: int = 0


def try_frozen(
    method: Method, source: FeatureSource, episode: Episode, seed: int
) -> Trial:
    """The episode's rows are those of ``source``."""
    task, started = Task(source, episode.support, episode.labels), time.perf_counter()
    state = method.adapt(without_bursts(task) if method.merges_bursts else task, seed)
    adapting = time.perf_counter() - started
    accuracy = _accuracy(state, Task(source, episode.queries, episode.truth))
    seconds = time.perf_counter() - started
    return Trial(accuracy, adapting, seconds, sorted(state.learners))


def try_tuned(
    method: Method, enrolment: Enrolment, episode: Episode, seed: int
) -> Trial:
    """Fine-tune a fresh copy of the first learner on the support alone."""
    from manyway.fitting.tuning import hold_out, tune_on

    assert method.tuning
    task, started = (
        Task(enrolment, episode.support, episode.labels),
        time.perf_counter(),
    )
    held, learner = hold_out(task, method.tuning, seed), enrolment.learners[0]
    tuned = tune_on(enrolment, task, learner, held, method.tuning, seed)

    def embedded(rows: Ints, labels: Ints) -> Task:
        features = tuned.features([enrolment.sources[row] for row in rows])
        view = replace(enrolment.views[0], parts=((0, features.shape[1]),))
        source = ArraySource({view.learner: features}, [view])
        return Task(source, np.arange(len(rows)), labels)

    state = method.adapt(embedded(episode.support, episode.labels), seed)
    state = with_linear(state, tuned.linear)
    adapting = time.perf_counter() - started
    accuracy = _accuracy(state, embedded(episode.queries, episode.truth))
    seconds = time.perf_counter() - started
    return Trial(accuracy, adapting, seconds, sorted(state.learners), tuned.flat_steps)


def _accuracy(state: ScoringState, queries: Task) -> float:
    right = 0
    for block in blocks(len(queries.rows)):
        read = queries.reader(block)
        guesses = state.refine(state.root_logits(read), read).argmax(axis=1)
        right += int(np.sum(guesses == queries.labels[block]))
    return right / len(queries.rows)
