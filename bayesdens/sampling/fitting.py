"""Fit the independence proposal: first to the modes, then to weighted points."""

from collections.abc import Sequence

import numpy as np
from scipy import special
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components

from bayesdens.arrays import Floats
from bayesdens.sampling.modes import Mode
from bayesdens.sampling.proposal import Blend, Mixture, Warp, WarpedMixture, log_sum

MOST_COMPONENTS = 8
SAME_HILL = 3.0
"""Modes closer than this many standard deviations of their difference share a warp."""
LEAST_SHARE = 0.01


def around_modes(modes: Sequence[Mode]) -> Blend:
    """A t at each mode. Light modes get more than their share, as Laplace's masses are rough."""

    def near(a: Mode, b: Mode) -> bool:
        gap = a.point - b.point
        return bool(gap @ np.linalg.solve(a.covariance + b.covariance, gap) < SAME_HILL**2)

    count, hill = connected_components(np.array([[near(a, b) for a in modes] for b in modes]))
    weights = special.softmax([mode.log_mass / 2 for mode in modes])
    points, scales = np.array([m.point for m in modes]), np.array([m.covariance for m in modes])
    nu = np.full(len(modes), 8.0)
    members = [hill == index for index in range(count)]
    parts = [Mixture(weights[m], points[m], scales[m], nu[m]).defended() for m in members]
    return Blend(np.bincount(hill, weights), parts)


def refit(
    first: Blend, points: Floats, log_weights: Floats, rng: np.random.Generator
) -> Blend:
    """Refit each part of the `first` proposal to the points on its hill, where there are enough."""
    hill, least = first.terms(points).argmax(axis=0), 10 * points.shape[1] + 20
    masses = np.bincount(hill, special.softmax(log_weights), len(first.parts))
    parts = list(first.parts)
    for index in range(len(parts)):
        own = (hill == index) & np.isfinite(log_weights)
        if own.sum() > 1.5 * least:
            parts[index] = _fit_hill(points[own], _tempered(log_weights[own], least), rng)
    # While few points carry the weight, the masses are too noisy to act on.
    trust = min(effective_size(log_weights) / (2 * least), 1)
    shares = trust * masses + (1 - trust + 2 * LEAST_SHARE) * first.shares
    return Blend(shares / shares.sum(), parts)


def effective_size(log_weights: Floats) -> float:
    """The number of equal weights that would be as good."""
    return float(1 / np.sum(special.softmax(log_weights) ** 2))


def _tempered(log_weights: Floats, least: float) -> Floats:
    """Weights, flattened if need be until their effective number is `least`."""
    power = 1.0
    if effective_size(log_weights) < least:
        power = np.exp(brentq(lambda t: effective_size(np.exp(t) * log_weights) - least, -700, 0))
    return special.softmax(power * log_weights)


def _fit_hill(points: Floats, weights: Floats, rng: np.random.Generator) -> WarpedMixture:
    """Fit with as much detail as the points' effective number allows."""
    keep = weights > 1e-5 * weights.max()
    points, weights = points[keep], weights[keep] / weights[keep].sum()
    effective, k = 1 / (weights @ weights), points.shape[1]
    warp = _fit_warp(points, weights, effective)
    warped = warp.forward(points)[0]
    count = int(np.clip(effective / (12 * k + 60), 1, MOST_COMPONENTS))
    seeds = warped[rng.choice(len(points), count, replace=False, p=weights)]
    return WarpedMixture(warp, _fit_mixture(warped, weights * effective, seeds).defended())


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
    (c, k), nu = seeds.shape, np.full(len(seeds), 16.0 + 2 * seeds.shape[1])
    mixture = Mixture(np.ones(c), seeds, np.tile(np.eye(k), (c, 1, 1)), nu)
    for _ in range(1 if c == 1 else 15):
        terms = mixture.terms(points)
        shares = np.exp(terms - log_sum(terms)) * counts
        sizes = shares.sum(axis=1)
        means = shares @ points / (sizes[:, None] + 1)
        offsets = points.T - means[:, :, None]
        scatter = (offsets * shares[:, None]) @ offsets.transpose(0, 2, 1)
        scales = (scatter + k * np.eye(k)) / (sizes[:, None, None] + k)
        mixture = Mixture(sizes + 0.01 * counts.sum(), means, scales, nu)
    return mixture
