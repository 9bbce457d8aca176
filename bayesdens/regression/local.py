"""Local constant and local linear fits, from weighted moments of the data.

With kernel weights w normalised to sum to one, a local mean mu and a local covariance C of the
regressors, the local linear fit at t is

    sum_j w_j * (1 + a . (x_j - mu)) * y_j,    a = C^-1 (t - mu).

With no linear regressors this is the Nadaraya-Watson fit. All of it also runs on complex numbers,
which is how derivatives are taken (see `bayesdens.kernels.sums`).
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

TRUST = 4.0
"""A local line is followed at least this far in squared Mahalanobis distance, plus one per axis."""


def design_channels(x: Any) -> Any:
    """The rows 1, x_k and x_k x_l (k <= l) for linear regressors `x` of shape (p, n)."""
    products = [x[k] * x[m] for k, m in combinations_with_replacement(range(len(x)), 2)]
    return np.vstack([np.ones(x.shape[1]), x, *products])


def response_channels(x: Any, y: Any) -> Any:
    """The rows y and x_k y."""
    return np.vstack([y, x * y])


class LocalDesign:
    """The local design at each of the targets `at`, shape (p, m), from sums of `design_channels`.

    The design is near singular where a target lies far outside its neighbours, and the fitted
    line then runs away. So the line is followed only to a Mahalanobis distance whose square is
    `TRUST` + p, or the kernel mass if that is more. A target that is itself among the sources is
    always within that distance, so full-sample fits are the textbook ones.
    """

    def __init__(self, sums: Any, log_unit: Any, at: Any) -> None:
        self.p = p = len(at)
        self.mass, self.log_unit = sums[0], log_unit
        if not p:
            return
        self.mean, covariance = self._moments(sums)
        for k in range(p):  # beyond the rounding error of the moments, and no more
            covariance[k, k] += 1e-12 * (covariance[k, k] + self.mean[k] ** 2 + 1e-6)
        offset = at - self.mean
        slope = _solve(covariance, offset)
        distance = (slope * offset).sum(axis=0)
        limit = np.maximum(self.mass * np.exp(log_unit), TRUST + p)
        self.lever = slope * np.sqrt(limit / np.maximum(distance, limit))

    def fit(self, sums: Any) -> Any:
        """The fitted values, from sums of `response_channels`."""
        level = sums[0] / self.mass
        if not self.p:
            return level
        return level + (self.lever * (sums[1:] / self.mass - self.mean * level)).sum(axis=0)

    def variance(self, sums: Any, log_unit: Any) -> Any:
        """Each fit's sum of squared weights, from `design_channels` under the squared kernel."""
        log_share = np.log(sums[0]) + log_unit - 2 * (np.log(self.mass) + self.log_unit)
        share = np.exp(np.minimum(log_share, 0))
        if not self.p:
            return share
        mean, covariance = self._moments(sums)
        centre = 1 + (self.lever * (mean - self.mean)).sum(axis=0)
        scatter = sum(
            (1 if k == m else 2) * self.lever[k] * self.lever[m] * value
            for (k, m), value in covariance.items()
        )
        return share * (centre**2 + np.maximum(scatter, 0))

    def _moments(self, sums: Any) -> tuple[Any, dict[tuple[int, int], Any]]:
        means = sums[1:] / sums[0]
        pairs = combinations_with_replacement(range(self.p), 2)
        return means[: self.p], {
            (k, m): product - means[k] * means[m]
            for (k, m), product in zip(pairs, means[self.p :], strict=True)
        }


def _solve(matrix: dict[tuple[int, int], Any], right: Any) -> Any:
    """Solve one small symmetric system a target by elimination, given the upper triangles."""
    p, right = len(right), right.copy()
    floors = [1e-12 * np.abs(matrix[k, k].real) for k in range(p)]
    for k in range(p):
        matrix[k, k] = np.maximum(matrix[k, k], floors[k] + 1e-30)
        for row in range(k + 1, p):
            factor = matrix[k, row] / matrix[k, k]
            right[row] -= factor * right[k]
            for column in range(row, p):
                matrix[row, column] = matrix[row, column] - factor * matrix[k, column]
    for k in reversed(range(p)):
        for column in range(k + 1, p):
            right[k] -= matrix[k, column] * right[column]
        right[k] /= matrix[k, k]
    return right
