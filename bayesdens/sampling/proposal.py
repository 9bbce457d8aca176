"""The independence proposal: a mixture of multivariate t's behind a warp of each axis.

Bandwidth posteriors are skewed along their axes, or flat towards infinity. The warp takes each
margin to a normal one, and the mixture takes care of the dependence and the modes that remain.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesdens.arrays import Floats
from bayesdens.sampling.modes import Mode

DEFENSIVE_SHARE, DEFENSIVE_WIDTH, DEFENSIVE_NU = 0.04, 1.6, 3.0
MOST_COMPONENTS = 8


def log_sum(terms: Floats) -> Floats:
    """Log-sum-exp down the first axis, without the overhead of SciPy's on small arrays."""
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


class Mixture:
    """A mixture of c multivariate t densities in k dimensions."""

    def __init__(self, weights: Floats, means: Floats, scales: Floats, nu: Floats) -> None:
        self.weights, self.means, self.scales, self.nu = weights / weights.sum(), means, scales, nu
        self._roots = np.linalg.cholesky(scales)
        self._inverse_roots = np.linalg.inv(self._roots)
        k = means.shape[1]
        self._constants = (
            np.log(self.weights)
            + special.gammaln((nu + k) / 2)
            - special.gammaln(nu / 2)
            - k / 2 * np.log(nu * np.pi)
            - np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)
        )

    def terms(self, points: Floats) -> Floats:
        """The log of each component's weighted density, shape (c, points)."""
        white = self._inverse_roots @ (points.T - self.means[:, :, None])
        nu, distance = self.nu[:, None], np.einsum("ckn,ckn->cn", white, white)
        return self._constants[:, None] - (nu + points.shape[1]) / 2 * np.log1p(distance / nu)

    def logpdf(self, points: Floats) -> Floats:
        return log_sum(self.terms(points))

    def rvs(self, size: int, rng: np.random.Generator) -> Floats:
        return self.from_uniform(rng.random((size, self.means.shape[1] + 2)))

    def from_uniform(self, uniform: Floats) -> Floats:
        """Turn points in the unit cube of k + 2 dimensions into draws."""
        uniform = uniform.clip(1e-12, 1 - 1e-12)
        chosen = np.searchsorted(self.weights.cumsum()[:-1], uniform[:, 0])
        noise = self._roots[chosen] @ special.ndtri(uniform[:, 1:-1, None])
        stretch = np.sqrt(self.nu[chosen] / special.chdtri(self.nu[chosen], uniform[:, -1]))
        return self.means[chosen] + noise[..., 0] * stretch[:, None]

    def defended(self) -> "Mixture":
        """Add one wide, heavy-tailed component, which keeps the importance weights bounded."""
        mean = self.weights @ self.means
        offsets = self.means - mean
        scale = np.tensordot(self.weights, self.scales, 1) + (offsets.T * self.weights) @ offsets
        return Mixture(
            np.append(self.weights * (1 - DEFENSIVE_SHARE), DEFENSIVE_SHARE),
            np.vstack([self.means, mean]),
            np.vstack([self.scales, DEFENSIVE_WIDTH**2 * scale[None]]),
            np.append(self.nu, DEFENSIVE_NU),
        )


@dataclass(frozen=True)
class Warp:
    """An increasing piecewise linear map of each axis, from its `knots` to the common `scores`."""

    knots: Floats  # (k, pieces + 1)
    scores: Floats  # (pieces + 1,)

    def forward(self, points: Floats) -> tuple[Floats, Floats]:
        """The warped points, and the log Jacobian at each."""
        piece = (points[:, :, None] > self.knots[:, 1:-1]).sum(axis=2)
        axes = np.arange(len(self.knots))
        slope = (np.diff(self.scores) / np.diff(self.knots))[axes, piece]
        return self.scores[piece] + slope * (points - self.knots[axes, piece]), np.log(slope).sum(1)

    def backward(self, warped: Floats) -> Floats:
        piece, axes = np.searchsorted(self.scores[1:-1], warped), np.arange(len(self.knots))
        slope = (np.diff(self.knots) / np.diff(self.scores))[axes, piece]
        return self.knots[axes, piece] + slope * (warped - self.scores[piece])


@dataclass(frozen=True)
class WarpedMixture:
    """A `Mixture` on the warped scale, as a density on the original one."""

    warp: Warp
    mixture: Mixture

    def logpdf(self, points: Floats) -> Floats:
        warped, log_jacobian = self.warp.forward(points)
        return self.mixture.logpdf(warped) + log_jacobian

    def rvs(self, size: int, rng: np.random.Generator) -> Floats:
        return self.warp.backward(self.mixture.rvs(size, rng))

    def from_uniform(self, uniform: Floats) -> Floats:
        return self.warp.backward(self.mixture.from_uniform(uniform))


def around_modes(modes: Sequence[Mode], nu: float = 6.0) -> Mixture:
    """A t at each mode. Light modes get more than their share, as Laplace's masses are rough."""
    log_mass = np.array([mode.log_mass for mode in modes])
    return Mixture(
        np.exp((log_mass - log_mass.max()) / 3),
        np.array([mode.point for mode in modes]),
        np.array([mode.covariance for mode in modes]),
        np.full(len(modes), nu),
    ).defended()


def fit_proposal(
    points: Floats, weights: Floats, modes: Sequence[Mode], rng: np.random.Generator
) -> WarpedMixture:
    """Fit a proposal to weighted points, with as much detail as their effective number allows."""
    keep = weights > 1e-5 * weights.max()
    points, weights = points[keep], weights[keep] / weights[keep].sum()
    effective, k = 1 / (weights @ weights), points.shape[1]
    warp = _fit_warp(points, weights, effective)
    warped = warp.forward(points)[0]
    count = int(np.clip(effective / (12 * k + 60), 1, MOST_COMPONENTS))
    summits = warp.forward(np.array([mode.point for mode in modes[:MOST_COMPONENTS]]))[0]
    extra = rng.choice(len(points), max(count - len(summits), 0), replace=False, p=weights)
    mixture = _fit_mixture(warped, weights * effective, np.vstack([summits, warped[extra]]))
    return WarpedMixture(warp, mixture.defended())


def _fit_warp(points: Floats, weights: Floats, effective: float) -> Warp:
    """Send weighted quantiles to normal scores, as far into the tails as the points reach."""
    reach = max(-special.ndtri(min(6 / effective, 0.15)), 1.0)
    scores = np.linspace(-reach, reach, 1 + int(np.clip(np.sqrt(effective) / 3, 2, 16)))
    knots = np.quantile(points, special.ndtr(scores), 0, weights=weights, method="inverted_cdf").T
    gaps = np.diff(knots)
    gaps = np.maximum(gaps, 0.02 * gaps.mean(axis=1, keepdims=True) + 1e-12)
    return Warp(np.column_stack([knots[:, 0], knots[:, :1] + gaps.cumsum(axis=1)]), scores)


def _fit_mixture(points: Floats, counts: Floats, seeds: Floats) -> Mixture:
    """Weighted EM. Pseudo-counts pull each covariance towards that of the warped margins."""
    (c, k), nu = seeds.shape, np.full(len(seeds), 10.0 + seeds.shape[1])
    mixture = Mixture(np.ones(c), seeds, np.tile(np.eye(k), (c, 1, 1)), nu)
    for _ in range(1 if c == 1 else 15):
        terms = mixture.terms(points)
        shares = np.exp(terms - log_sum(terms)) * counts
        sizes = shares.sum(axis=1)
        means = (shares @ points + seeds) / (sizes[:, None] + 1)
        offsets = points.T - means[:, :, None]
        scatter = (offsets * shares[:, None]) @ offsets.transpose(0, 2, 1)
        scales = (scatter + k * np.eye(k)) / (sizes[:, None, None] + k)
        mixture = Mixture(sizes + 0.01 * counts.sum(), means, scales, nu)
    return mixture
