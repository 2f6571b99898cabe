"""Linear SVMs and logistic regression, by dual coordinate descent (Hsieh and others, 2008).

The weights are a sum of the rows, each times its dual values. A step makes one row's dual values the best that they
can be, for all classes at once, so the matrix is read once a pass and not once for each class. The objectives are
those of scikit-learn's `LinearSVC` and `LogisticRegression`, with C = 1 / alpha.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.learning.linear import Linear, add_row, multiply_row, padded_zeros
from nearkin.engine.machine import prefetch
from nearkin.engine.score import row_of
from nearkin.engine.team import Team

MOST_PASSES = 1000
WORK_BETWEEN_REPORTS = 1 << 29
OVERSHOOT = 1.6
"""Steps that go too far, by less than twice, settle on the same weights in a third fewer passes."""
_SMALLEST = 1e-30


class _State(NamedTuple):
    labels: Array  # int64 (rows)
    emphasis: Array  # float64 (rows): how much each row's loss counts
    squares: Array  # float64 (rows): each row's product with itself
    duals: Array  # float32 (rows, classes)
    weights: Array  # float32 (terms * classes, padded)
    intercepts: Array  # float32 (classes)
    scores: Array  # float32 (classes, padded)
    changes: Array  # float32 (classes, padded)
    scratch: Array  # float64 (3, classes)
    constant: float  # the square of the constant feature whose weights are the intercepts
    logistic: bool


def fit_dual(
    features: Matrix,
    width: int,
    labels: Array,
    emphasis: Array,
    alphas: list[float],
    logistic: bool,
    rough: bool,
    team: Team,
) -> Iterator[Linear]:
    """`alphas` fall, and each starts from the last one's solution, which it overwrites. No class is without a row."""
    rows, classes = features.rows, int(labels.max()) + 1
    squares = np.empty(rows)
    _square_rows(features, squares)
    fitted = np.zeros((rows, classes), np.float32), padded_zeros(width * classes), np.zeros(classes, np.float32)
    buffers = padded_zeros(classes), padded_zeros(classes), np.empty((3, classes))
    state = _State(labels, emphasis, squares, *fitted, *buffers, 1.0, logistic)
    shuffler = np.random.default_rng(0)
    shares = 1 + (len(features.terms) + 50 * rows) * (classes + 32) // WORK_BETWEEN_REPORTS
    tolerance = (0.05 if rough else 0.001) * (0.2 if logistic else 1)
    stragglers = rows // 100 if rough else 0  # waiting for the last of them would double the passes

    for done, alpha in enumerate(alphas):
        # Two softmax columns each hold half of the one sigmoid's weights, which halves their penalty.
        cost, unsettled = (0.5 if logistic and classes == 2 else 1) / alpha, 0
        if logistic:  # here the constant only sets how fast the intercepts move
            state = state._replace(constant=0.1 * float(squares.mean()) + 0.1 / cost)
        for passes in range(MOST_PASSES // 10 if rough else MOST_PASSES):
            unsettled = 0
            for order in np.array_split(shuffler.permutation(rows), shares):
                team.report((done + 1 - 0.9**passes) / len(alphas))  # how many passes it takes is not known
                unsettled += _visit(features, order, state, cost, tolerance)
            if unsettled <= stragglers:
                break
            if logistic:  # its intercepts have no penalty, so the method of multipliers moves their centre after them
                state.intercepts[:] += state.constant * state.duals.sum(axis=0, dtype=np.float64)
        yield Linear(state.weights, state.intercepts.astype(np.float64), unsettled <= stragglers)


@kernel
def _square_rows(features: Matrix, squares: Array) -> None:
    for row in range(len(squares)):
        squares[row] = 0.0
        for value in row_of(features, row)[1]:
            squares[row] += value * value


@inlined
def _hinge_step(state: _State, row: int, cost: float, tolerance: float) -> int:
    """Each class against the rest, under the squared hinge loss."""
    duals, label = state.duals[row], state.labels[row]
    softness, zero, one = np.float32(0.5 / cost), np.float32(0), np.float32(1)
    overshoot = 1 + (OVERSHOOT - 1) / (1 + softness)  # a strong penalty needs none
    pace = np.float32(overshoot / (state.squares[row] + state.constant + softness))
    settled, unsettled = np.float32(tolerance * pace), 0
    for column in range(len(duals)):
        sign = one if column == label else -one
        moved = duals[column] + pace * (sign - state.scores[column] - softness * duals[column])
        moved = moved if moved * sign > zero else zero
        state.changes[column] = moved - duals[column]
        unsettled += abs(moved - duals[column]) > settled
    return unsettled


@routine
def _softmax_step(state: _State, row: int, cost: float, tolerance: float) -> int:
    """The dual values are cost * (truth - p), and p solves: log p + stiffness * (p - old p) = scores - level."""
    duals, label = state.duals[row], state.labels[row]
    stiffness = cost * (state.squares[row] + state.constant) / OVERSHOOT
    old, shares, gaps = state.scratch[0], state.scratch[1], state.scratch[2]
    for column in range(len(duals)):
        shares[column] = old[column] = max((column == label) - duals[column] / cost, _SMALLEST)

    for _ in range(20):  # Newton's method, on the logarithms
        level = total_pull = total = largest_move = 0.0
        for column in range(len(duals)):
            share = shares[column]
            gaps[column] = state.scores[column] - math.log(share) - stiffness * (share - old[column])
            pull = share / (1 + stiffness * share)
            level, total_pull = level + pull * gaps[column], total_pull + pull
        for column in range(len(duals)):
            share, gap = shares[column], gaps[column] - level / total_pull
            moved = share * math.exp(min(gap / (1 + stiffness * share), 70.0))
            if gap > 0:  # a small share would overshoot, and the solution lies below this
                moved = min(moved, share + gap / stiffness, 1.0)
            shares[column], total = max(moved, _SMALLEST), total + moved
            largest_move = max(largest_move, abs(moved - share))
        for column in range(len(duals)):
            shares[column] /= total
        if largest_move * (1 + stiffness) < 0.3:
            break

    unsettled = 0
    for column in range(len(duals)):
        state.changes[column] = cost * ((column == label) - shares[column]) - duals[column]
        unsettled += abs(shares[column] - old[column]) * (1 + stiffness) > tolerance
    return unsettled


@kernel
def _visit(features: Matrix, order: Array, state: _State, cost: float, tolerance: float) -> int:
    """Gives how many dual values moved by more than the tolerance."""
    classes, unsettled = len(state.intercepts), 0
    for place, row in enumerate(order):
        ahead = order[min(place + 2, len(order) - 1)]
        prefetch(features.terms, features.offsets[ahead])
        prefetch(features.values, features.offsets[ahead])
        for column in range(0, classes, 16):
            prefetch(state.duals, ahead * classes + column)

        multiply_row(features, row, state.weights, classes, state.scores)
        for column in range(classes):
            state.scores[column] += state.intercepts[column]
        if state.logistic:
            unsettled += _softmax_step(state, row, cost * state.emphasis[row], tolerance)
        else:
            unsettled += _hinge_step(state, row, cost * state.emphasis[row], tolerance)
        duals, moved = state.duals[row], 0
        for column in range(classes):
            duals[column] += state.changes[column]
            state.intercepts[column] += np.float32(state.constant) * state.changes[column]
            moved += state.changes[column] != 0
        if moved:
            add_row(features, row, state.changes, classes, state.weights)
    return unsettled
