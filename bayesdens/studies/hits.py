"""Likelihood-ratio tests on value-at-risk hits: the rows in which the outcome fell below it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, xlogy


def coverage_tests(hits: ArrayLike, level: float) -> dict[str, Any]:
    """Test that hits come at the rate `level`, and independently of the row before.

    Returns
    -------
    dict
        The `expected` and actual `hits`, and three chi-squared statistics, each with its p-value
        under the same name ending in ``_p``: `kupiec` (1995) for the rate, and Christoffersen's
        (1998) `independence`, against a Markov chain, and `conditional`, which is their sum.
    """
    hit = np.asarray(hits)
    if hit.ndim != 1 or len(hit) < 2 or not np.isin(hit, (0, 1)).all():
        raise ValueError("hits must be a sequence of at least two values, each True or False.")
    check_levels(level)
    hit = hit.astype(int)
    kupiec = _g_statistic(np.bincount(hit, minlength=2), len(hit) * np.array([1 - level, level]))
    moves = np.bincount(2 * hit[:-1] + hit[1:], minlength=4).reshape(2, 2)
    independence = _g_statistic(moves, np.outer(moves.sum(axis=1), moves.sum(axis=0)) / moves.sum())
    tests = {
        "kupiec": (kupiec, 1),
        "independence": (independence, 1),
        "conditional": (kupiec + independence, 2),
    }
    results: dict[str, Any] = {"expected": level * len(hit), "hits": int(hit.sum())}
    for name, (statistic, freedom) in tests.items():
        results |= {name: statistic, f"{name}_p": float(chdtrc(freedom, statistic))}
    return results


def check_levels(levels: ArrayLike) -> tuple[float, ...]:
    """The distinct tail probabilities, in increasing order."""
    values = np.unique(np.asarray(levels, dtype=float))
    if not (values.size and np.all((values > 0) & (values <= 0.5))):
        raise ValueError(
            f"A level is the probability of a hit, above 0 and at most 0.5, but got {levels!r}. "
            "The 99% value at risk has level 0.01."
        )
    return tuple(values.tolist())


def _g_statistic(observed: Any, expected: Any) -> float:
    """Twice the log-likelihood ratio of a table of counts."""
    return max(2 * float((xlogy(observed, observed) - xlogy(observed, expected)).sum()), 0.0)
