"""Running methods on shared episodes, with each picture embedded once."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby

import numpy as np

from manyway.benchmark.cells import Cell, Domain
from manyway.benchmark.journal import Journal
from manyway.benchmark.results import Result
from manyway.benchmark.trials import Trial, try_frozen, try_tuned
from manyway.episodes import Episode, large_enough
from manyway.errors import strictly
from manyway.files import fingerprint
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.method_files import read_assets
from manyway.fitting.methods import Method, method_named
from manyway.fitting.requests import Request
from manyway.learners.extractor import Extractor
from manyway.learners.pool import as_backbones, resolve_all
from manyway.learners.spec import Learner
from manyway.progress import showing, track
from manyway.training.settings import RATES
from manyway.workers import ALONE, Workers

# The rate is picked on this many validation episodes, of at most this many ways.
_RATE_EPISODES, _RATE_WAYS = 5, 20


@dataclass(frozen=True)
class Entry:
    """A method on a cell. ``key`` names all else that its results depend on."""

    cell: Cell
    method: Method
    key: str


Attempt = Callable[[Entry, int], Trial]


def run_entries(
    entries: Sequence[Entry],
    prepare: Callable[[Sequence[tuple[Entry, int]]], Attempt],
    journal: Journal,
    workers: Workers = ALONE,
) -> list[list[Trial]]:
    """Each entry's trials. ``prepare`` is told which episodes the journal lacks."""

    def look_up() -> tuple[list[str], list[dict[int, dict[str, object]]]]:
        names = [
            fingerprint((), e.cell.domain.key, e.cell.shape, e.key) for e in entries
        ]
        return names, [journal.get(name) for name in names]

    names, done = workers.from_leader(look_up)
    missing = [
        (at, number)
        for at, entry in enumerate(entries)
        for number in range(entry.cell.count)
        if number not in done[at]
    ]
    if missing:
        jobs = [(entries[at], number) for at, number in missing]
        attempt = prepare(jobs)

        def quietly(entry: Entry, number: int) -> Trial:
            with showing(False):
                return attempt(entry, number)

        trials = workers.share(jobs, lambda own: (quietly(*job) for job in own), 1)
        tracked = track(trials, entries[0].cell.domain.name[:16], len(jobs))
        for (at, number), trial in zip(missing, tracked, strict=True):
            done[at][number] = asdict(trial)
            journal.put(names[at], number, done[at][number])
    return [
        [Trial(**found[number]) for number in range(entry.cell.count)]  # type: ignore[arg-type]
        for entry, found in zip(entries, done, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class Bench:
    """``pools`` names lists of learners, in which ``{domain}`` is the domain's name."""

    methods: Sequence[str]
    pools: Mapping[str, Sequence[str]]
    extractor: Extractor
    journal: Journal = field(default_factory=Journal)
    validation: Domain | None = None

    def run(self, cells: Sequence[Cell]) -> list[Result]:
        results = []
        for cell in cells:
            cell.episode(0)  # An impossible cell is refused before any long work.
        for domain, own in groupby(cells, lambda cell: cell.domain):
            domain_cells = list(own)
            for name, given in self.pools.items():
                pool = [each.replace("{domain}", domain.name) for each in given]
                results += self._run_pool(domain_cells, name, pool)
        order = {cell: at for at, cell in enumerate(cells)}
        return sorted(results, key=lambda result: order[result.cell])

    def _run_pool(self, cells: list[Cell], name: str, pool: list[str]) -> list[Result]:
        methods = {text: method_named(text) for text in self.methods}
        widest = max(methods.values(), key=lambda each: each.learners != "one")
        backbones = as_backbones(pool or None)
        learners = resolve_all(backbones[:1] if widest.learners == "one" else backbones)
        self.extractor.keep_only(learners)
        entries, headings = [], []
        for text, method in methods.items():
            request = Request.parse(text)
            own = learners[:1] if method.learners == "one" else learners
            assets = read_assets(request, pool, own, self.extractor)
            for cell in cells:
                tuning = method.tuning
                rate = tuning.learning_rate if tuning else None
                asked = request
                if self.validation and tuning and tuning.rate is None:
                    rate = self._best_rate(self.validation, cell, request, own)
                    asked = _at_rate(request, rate)
                entries.append(_entry(cell, asked, own, assets))
                headings.append((cell, name, str(request), rate))
        trials = self._trials(entries, learners)
        return [Result(*a, b) for a, b in zip(headings, trials, strict=True)]

    def _best_rate(
        self, domain: Domain, cell: Cell, request: Request, learners: list[Learner]
    ) -> float:
        room = len(large_enough(domain.members, cell.shots + cell.queries))
        ways = max(2, min(cell.ways or _RATE_WAYS, _RATE_WAYS, room))
        tryout = replace(cell, domain=domain, ways=ways, episodes=_RATE_EPISODES)
        entries = [_entry(tryout, _at_rate(request, r), learners, {}) for r in RATES]
        totals = [
            sum(trial.accuracy for trial in trials)
            for trials in self._trials(entries, learners)
        ]
        return RATES[int(np.argmax(totals))]

    def _trials(
        self, entries: list[Entry], learners: list[Learner]
    ) -> list[list[Trial]]:
        def prepare(jobs: Sequence[tuple[Entry, int]]) -> Attempt:
            wanted = dict.fromkeys((entry.cell, number) for entry, number in jobs)
            episodes = {(cell, n): cell.episode(n) for cell, n in wanted}
            rows = [np.r_[each.support, each.queries] for each in episodes.values()]
            used, paths = np.unique(np.concatenate(rows)), entries[0].cell.domain.paths
            # Leaving a picture out would change the episodes.
            with strictly(True):
                enrolment = Enrolment(
                    [paths[r] for r in used], learners, self.extractor
                )

            def attempt(entry: Entry, number: int) -> Trial:
                episode: Episode = episodes[entry.cell, number]
                support, queries = map(
                    used.searchsorted, (episode.support, episode.queries)
                )
                episode = replace(episode, support=support, queries=queries)
                run = try_tuned if entry.method.tuning else try_frozen
                return run(entry.method, enrolment, episode, number)

            return attempt

        return run_entries(entries, prepare, self.journal, self.extractor.workers)


def _at_rate(request: Request, rate: float) -> Request:
    return replace(request, options={**request.options, "rate": repr(rate)})


def _entry(
    cell: Cell, request: Request, learners: Sequence[Learner], assets: dict[str, bytes]
) -> Entry:
    method = method_named(str(request), assets=assets)
    digests = [hashlib.sha256(each).hexdigest() for each in assets.values()]
    key = ascii((str(request), method.tuning, [e.key for e in learners], digests))
    return Entry(cell, method, key)
