"""Least squares for every `alpha` at the price of one.

Adding alpha to the diagonal leaves the Krylov space as it is, so one run of conjugate gradients for the smallest
alpha carries the others along (Jegerlehner, "Krylov space solvers for shifted linear systems", 1996).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.learning.linear import Linear
from nearkin.engine.score import row_of
from nearkin.engine.team import Team

MOST_STEPS = 5000
ALPHAS_AT_ONCE = 16
ENTRIES_BETWEEN_REPORTS = 1 << 24


class _State(NamedTuple):
    alphas: Array  # (alphas), falling, so that the last is the slowest to converge
    means: Array  # (terms): centring happens inside the product, and the matrix stays sparse
    paces: Array  # (terms): the preconditioner
    residual: Array  # (terms), of the last alpha
    product: Array  # (terms)
    solutions: Array  # (alphas, terms)
    directions: Array  # (alphas, terms)
    scales: Array  # (alphas, 2): each residual as a multiple of the last alpha's, now and a step ago
    carried: Array  # the last step's length, its ratio of residuals, and the residual's square


def fit_ridge(
    features: Matrix, width: int, targets: Array, alphas: list[float], rough: bool, team: Team
) -> Iterator[Linear]:
    """`alphas` fall. The intercept is not penalised, and alpha 0 gives the shortest least-squares solution."""
    mean = targets.mean()
    means, moments, squares = np.zeros((3, width))
    _column_sums(features, targets - mean, means, moments, squares)
    means /= features.rows
    # Smaller steps for common terms save most of the steps, but change the space that several alphas would share.
    paces = (1 + squares / alphas[0]) ** -0.5 if len(alphas) == 1 and alphas[0] else np.ones(width)
    start, steps = (
        float((np.square(moments) * paces).sum()),
        1 + ENTRIES_BETWEEN_REPORTS // (len(features.terms) + 4096),
    )
    # What is left of the moments when the texts say nothing of the targets is rounding error.
    noise = 1e-28 * float(np.square(targets - mean).sum() * np.square(features.values).sum(dtype=np.float64))
    enough = max(noise, start * (1e-4 if rough and alphas[-1] else 1e-7) ** 2)

    for first in range(0, len(alphas), ALPHAS_AT_ONCE):
        own = np.array(alphas[first : first + ALPHAS_AT_ONCE], np.float64)
        directions = np.tile(moments * paces, (len(own), 1))
        vectors = moments.copy(), np.empty(width), np.zeros_like(directions), directions
        state = _State(own, means, paces, *vectors, np.ones((len(own), 2)), np.array([1, 0, start]))
        for _ in team.tracked(range(0, MOST_STEPS, steps)):
            if _advance(features, state, min(steps, MOST_STEPS), enough):
                break
        for solution, scale in zip(state.solutions, state.scales[:, 0], strict=True):
            intercept = mean - (means * solution).sum()
            yield Linear.of(solution[:, None], np.array([intercept]), bool(scale**2 * state.carried[2] <= enough))


@kernel
def _column_sums(features: Matrix, targets: Array, sums: Array, moments: Array, squares: Array) -> None:
    for row in range(len(targets)):
        terms, values = row_of(features, row)
        for entry in range(len(terms)):
            sums[np.uint32(terms[entry])] += values[entry]
            moments[np.uint32(terms[entry])] += values[entry] * targets[row]
            squares[np.uint32(terms[entry])] += values[entry] ** 2


@inlined
def _multiply(features: Matrix, state: _State) -> float:
    """Sets `product` to (X'X + alpha) times the direction, for a centred X. Gives its product with the direction."""
    direction, product, alpha = state.directions[-1], state.product, state.alphas[-1]
    shift = curvature = 0.0
    for term in range(len(direction)):
        shift += state.means[term] * direction[term]
        curvature += alpha * direction[term] ** 2
        product[term] = alpha * direction[term]
    for row in range(len(features.offsets) - 1):
        terms, values = row_of(features, row)
        fitted = -shift
        for entry in range(len(terms)):
            fitted += values[entry] * direction[np.uint32(terms[entry])]
        curvature += fitted * fitted
        for entry in range(len(terms)):  # the fitted values sum to zero, so this side needs no centring
            product[np.uint32(terms[entry])] += values[entry] * fitted
    return float(curvature)


@kernel
def _advance(features: Matrix, state: _State, steps: int, enough: float) -> bool:
    """True once the residual's square is down to `enough`."""
    residual, carried = state.residual, state.carried
    for _ in range(steps):
        last_length, last_ratio, last_square = carried[0], carried[1], carried[2]
        if last_square <= enough:
            return True
        length, square = last_square / _multiply(features, state), 0.0
        for term in range(len(residual)):
            residual[term] -= length * state.product[term]
            square += residual[term] ** 2 * state.paces[term]
        ratio = square / last_square

        for index in range(len(state.alphas)):
            scale, earlier = state.scales[index, 0], state.scales[index, 1]
            if scale * scale * last_square > enough:
                damping = 1 + (state.alphas[index] - state.alphas[-1]) * length
                change = 1 / (damping + length * last_ratio * (1 - scale / earlier) / last_length)
                solution, direction = state.solutions[index], state.directions[index]
                for term in range(len(residual)):
                    solution[term] += length * change * direction[term]
                    downhill = residual[term] * state.paces[term]
                    direction[term] = scale * change * downhill + ratio * change * change * direction[term]
                state.scales[index, 0], state.scales[index, 1] = scale * change, scale
            else:
                state.scales[index, 0] = 0.0
        carried[0], carried[1], carried[2] = length, ratio, square
    return False
