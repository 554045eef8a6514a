"""``ScoringState.score`` in ONNX operators. A change to either needs one in both."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnxscript import OpBuilder, ir

from manyway.heads.confidence import cues
from manyway.heads.state import ROUTING_FLOOR, Branch, ScoringState, Term

Features = Mapping[str, ir.Value]

# More ranks than familiarity looks at.
_RANKS = 64


def score(
    op: OpBuilder, state: ScoringState, features: Features
) -> tuple[ir.Value, ir.Value]:
    """Add the nodes from features, by learner, to probabilities and familiarity."""
    parts = [_term_scores(op, term, features) for term in state.terms]
    gain = _constant(op, state.gain)
    summed = _weighted_sum(op, [term.weight for term in state.terms], parts)
    root = op.Add(op.Mul(summed, gain), _constant(op, state.bias))
    logits = _refine(op, state, root, features) if state.branches else root
    cooled = op.Div(logits, _constant(op, state.confidence.temperature))
    answer = op.Softmax(cooled), _familiarity(op, state, parts, gain, root)
    if not (shortcut := state.shortcut):
        return answer
    # The graph saves no time by it, but must give the same answers.
    chances, own = score(op, state.first_stage(shortcut), features)
    sure = op.And(
        op.Greater(op.ReduceMax(chances, [1], keepdims=0), shortcut.least_chance),
        op.Greater(own, shortcut.least_familiarity),
    )
    familiarity = op.Add(op.Mul(own, shortcut.slope), shortcut.offset)
    return (
        op.Where(op.Unsqueeze(sure, [1]), chances, answer[0]),
        op.Where(sure, familiarity, answer[1]),
    )


def bytes_of(state: ScoringState) -> int:
    """About what ``score`` adds to a file."""
    first = state.first_stage(state.shortcut).terms if state.shortcut else ()
    return sum(
        2 * term.means.size + 4 * term.projection.basis.size
        for term in (*state.all_terms(), *first)
    )


def _term_scores(op: OpBuilder, term: Term, features: Features) -> ir.Value:
    view, projection = term.view, term.projection
    columns = [
        op.Slice(features[view.learner], [start], [stop], [1])
        for start, stop in view.parts
    ]
    if term.balanced:
        columns = [op.Div(_unit(op, each), len(columns) ** 0.5) for each in columns]
    rows = op.Sub(op.Concat(*columns, axis=1), _constant(op, projection.centre))
    if projection.stretch.size:
        basis = _constant(op, projection.basis)
        along = op.Mul(op.MatMul(rows, basis), _constant(op, projection.stretch))
        rows = op.Gemm(along, basis, rows, transB=1)
    if projection.normalises:
        rows = _unit(op, rows)
    # Means are already rounded to float16, and are most of a large model.
    means = op.Cast(_constant(op, term.means, np.float16), to=ir.DataType.FLOAT)
    return op.Gemm(rows, means, transB=1)


def _refine(
    op: OpBuilder, state: ScoringState, root: ir.Value, features: Features
) -> ir.Value:
    """Every branch scores every picture, and counts only where it is likely."""
    routing = op.Softmax(root)
    pieces, width = [root], len(state.gain)
    # Each class's column, once the pieces are side by side.
    columns = np.arange(width)
    for branch in state.branches:
        classes = _constant(op, branch.classes, np.int64)
        inherited = op.Gather(root, classes, axis=1)
        chance = op.ReduceSum(op.Gather(routing, classes, axis=1), [1])
        refined = _branch_logits(op, state, branch, inherited, features)
        pieces.append(op.Where(op.Greater(chance, ROUTING_FLOOR), refined, inherited))
        columns[branch.classes] = width + np.arange(len(branch.classes))
        width += len(branch.classes)
    joined = op.Concat(*pieces, axis=1)
    return op.Gather(joined, _constant(op, columns, np.int64), axis=1)


def _branch_logits(
    op: OpBuilder,
    state: ScoringState,
    branch: Branch,
    inherited: ir.Value,
    features: Features,
) -> ir.Value:
    parts = [_term_scores(op, term, features) for term in branch.terms]
    local = _weighted_sum(op, [term.weight for term in branch.terms], parts)
    refined = op.Add(
        op.Mul(inherited, _constant(op, branch.root_weight)),
        op.Mul(local, _constant(op, state.gain[branch.classes])),
    )
    # Not ReduceLogSumExp, which the standard allows to overflow.
    log_total = op.Sub(inherited, op.LogSoftmax(inherited))
    return op.Add(op.LogSoftmax(refined), log_total)


def _familiarity(
    op: OpBuilder,
    state: ScoringState,
    parts: Sequence[ir.Value],
    gain: ir.Value,
    root: ir.Value,
) -> ir.Value:
    # It is linear in the terms and in the ranks, so unit vectors read off its weights.
    by_term = state.familiarity(np.eye(len(parts)))
    ranks = min(len(state.gain), _RANKS)
    descending = np.tile(-np.arange(ranks, dtype=float), (ranks, 1))
    by_rank = np.trim_zeros(cues([np.eye(ranks)], np.ones(ranks), descending)[:, 0])
    _, best = op.TopK(root, [len(by_rank)], _outputs=2)
    seen = op.Mul(_weighted_sum(op, by_term.tolist(), parts), gain)
    return op.MatMul(op.GatherElements(seen, best, axis=1), _constant(op, by_rank))


def _weighted_sum(
    op: OpBuilder, weights: Sequence[float], parts: Sequence[ir.Value]
) -> ir.Value:
    pairs = zip(weights, parts, strict=True)
    return op.Sum(*(op.Mul(part, _constant(op, weight)) for weight, part in pairs))


def _unit(op: OpBuilder, rows: ir.Value) -> ir.Value:
    return op.Div(rows, op.Max(op.ReduceL2(rows, [1]), 1e-12))


def _constant(op: OpBuilder, values: Any, dtype: DTypeLike = np.float32) -> ir.Value:
    name = f"constant_{len(op.builder.root.graph.initializers)}"
    return op.initializer(ir.tensor(np.asarray(values, dtype)), name)
