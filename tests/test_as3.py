"""AS3, SUR and URT, against known answers and plain loops."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax
from support import World, task_of

from manyway.arrays import unit
from manyway.episodes import MetaDataset, members_of
from manyway.heads.as3 import as3_state
from manyway.heads.ensemble import all_learners_state, place_blended
from manyway.selection.price import largest_price
from manyway.selection.transfer import Transfer
from manyway.training.sur import sur_state, sur_weights
from manyway.training.urt import Urt, overlap, train_urt, urt_state


def logits(state, **features):
    return state.root_logits(lambda view: view.take(features[view.learner]))


def learners(shots, noises=(0.5, 1, 1.5, 4), classes=6, seed=0, widths=None):
    """Features of one task under learners of falling quality, and its labels."""
    worlds = [
        World(classes, width, noise, nuisance=0, seed=seed + at)
        for at, (noise, width) in enumerate(
            zip(noises, widths or [12] * 9, strict=False)
        )
    ]
    drawn = [world.draw(shots) for world in worlds]
    return {f"l{at}": each for at, (each, _) in enumerate(drawn)}, drawn[0][1]


def test_the_objective_gives_the_known_answers():
    costs = np.array([[0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]], float)
    assert largest_price(costs) == 2
    for loss, price, subset, value in [(1, 0.2, (0, 1), 0.4), (10, 1, (0,), 12)]:
        transfer = Transfer(costs, np.full(3, loss), np.zeros((3, 3)))
        assert transfer.best(price) == subset
        assert transfer.objective(subset, price) == pytest.approx(value)


def as3_by_loops(features, labels, paper):
    scored = [i for i, y in enumerate(labels) if paper or sum(labels == y) > 1]

    def chances(x, i):
        others = np.full(len(x), True) if paper else np.arange(len(x)) != i
        means = [x[others & (labels == c)].mean(0) for c in range(labels.max() + 1)]
        return softmax((1 if paper else 10) * (1 - cdist(x[[i]], means, "cosine")[0]))

    p = np.array([[chances(x, i) for i in scored] for x in features.values()])
    own = p[:, np.arange(len(scored)), labels[scored]]
    d = np.where(p.argmax(2) == labels[scored], 1 - own, 1)
    losses = -np.log(own).sum(1)
    losses = losses if paper else losses / losses.mean()
    alpha = (0.5 if paper else 0.1) * abs(d - d[d.sum(1).argmin()]).sum(1).max() / 2

    def objective(subset):
        pairs = sum(
            (rel_entr(p[a], p[b]) + rel_entr(p[b], p[a])).sum() / (2 * len(scored))
            for a, b in combinations(subset, 2)
        )
        return d[[*subset]].min(0).sum() + alpha * (losses[[*subset]].sum() + pairs)

    subsets = [
        s for size in range(len(p)) for s in combinations(range(len(p)), size + 1)
    ]
    return {f"l{at}" for at in min(subsets, key=objective)}


@pytest.mark.parametrize("paper", [False, True])
def test_as3_chooses_as_plain_loops_do(paper):
    sizes = set()
    for seed in range(0, 80, 10):
        features, labels = learners(4, (1.2, 1.3, 1.4, 4), seed=seed)
        # The first class is left with one picture, which cannot be scored.
        features, labels = {k: x[3:] for k, x in features.items()}, labels[3:]
        kept = as3_state(task_of(labels, **features), paper).learners
        assert kept == as3_by_loops(features, labels, paper)
        sizes.add(len(kept))
    assert (sizes == {1}) == paper


def test_as3_keeps_all_and_says_why_when_it_cannot_judge():
    features, labels = learners(1)
    state = as3_state(task_of(labels, **features))
    assert len(state.learners) == 4 and "second picture" in state.remark
    features, labels = learners(3)
    state = as3_state(task_of(labels, a=features["l0"], b=features["l0"]))
    assert len(state.learners) == 2 and "alike" in state.remark


def test_the_score_is_the_mean_cosine_at_any_scale():
    def means(*cosines):
        return np.array([[c, (1 - c**2) ** 0.5] for c in cosines], "f")

    task = task_of([0, 1], a=30 * means(0.9, 0.1), b=0.01 * means(0.2, 0.6))
    query = np.array([[1, 0]], "f")
    found = logits(all_learners_state(task), a=5 * query, b=query)
    assert found[0] / 10 == pytest.approx([0.55, 0.35], abs=1e-3)


def test_sur_starts_at_a_half_and_treats_twins_alike():
    features, labels = learners(5)
    task = task_of(labels, twin=features["l0"], **features)
    assert sur_weights(task, 0).tolist() == [0.5] * 5
    weights = sur_weights(task, 40)
    assert weights[0] == pytest.approx(weights[1], abs=1e-4)
    assert weights[0] > weights[-1]


def test_sur_matches_descent_on_the_concatenation():
    features, labels = learners(5, widths=[12, 7, 20, 9])
    units = [torch.tensor(unit(x)) for x in features.values()]
    raw = torch.zeros(4, requires_grad=True)

    def scores():
        joined = torch.cat(
            [w * x for w, x in zip(raw.sigmoid(), units, strict=True)], 1
        )
        means = joined.view(6, 5, -1).mean(1)
        return 10 * torch.cosine_similarity(joined[:, None], means, dim=2)

    optimiser = torch.optim.Adadelta([raw], lr=3000 / 6)
    for _ in range(40):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores(), torch.tensor(labels)).backward()
        optimiser.step()
    found = logits(sur_state(task_of(labels, **features), 40), **features)
    assert found == pytest.approx(scores().detach().numpy(), abs=0.02)


def test_urt_with_zero_parameters_attends_evenly():
    network = Urt(2, 5).requires_grad_(False)
    for each in network.parameters():
        each.zero_()
    attention = network(torch.ones(3, 2, 5))
    assert attention.tolist() == [[0.5, 0.5]] * 2
    assert overlap(attention) == 1


def test_urt_ranks_as_the_written_out_network_does():
    features, labels = learners(4)
    network = Urt(4, 12).requires_grad_(False)
    network.query *= 400
    network.key *= 400
    units = unit(np.stack(list(features.values()), axis=1))
    centroids = units.reshape(6, 4, 4, 12).mean(axis=1)
    outputs = []
    for head in (slice(1024), slice(1024, None)):
        query, key = network.query[:, head].numpy(), network.key[:, head].numpy()
        shares = [softmax(c @ key @ (c.ravel() @ query) / 12**0.5) for c in centroids]
        outputs.append(np.mean(shares, axis=0) @ units)
    joined = np.hstack(outputs)
    expected = 1 - cdist(joined, joined.reshape(6, 4, -1).mean(axis=1), "cosine")
    task = task_of(labels, **features)
    state = urt_state(network, task)
    assert np.ptp([term.weight for term in state.terms]) > 0.5
    assert unit(logits(state, **features)) == pytest.approx(unit(expected), abs=2e-3)
    # A class that is added later gets the means that it would have had.
    alone = place_blended(state.terms, task.subset(np.flatnonzero(labels == 2)))
    assert alone.terms[0].means[0] == pytest.approx(state.terms[0].means[2], abs=1e-3)


def test_urt_learns_to_ignore_a_useless_learner():
    features, labels = learners(12, (0.9, 0.9, 30), classes=30)
    # Real learners' features have a mean of their own, which attention tells them by.
    features = {
        k: x + x.std() * np.eye(12, dtype="f")[at] * 3
        for at, (k, x) in enumerate(features.items())
    }
    task = task_of(labels, **features)
    state = urt_state(train_urt(task, [MetaDataset(members_of(labels))], 60), task)
    assert state.weight_of("l2") < 0.2 * min(map(state.weight_of, ["l0", "l1"]))
