"""The simulation design of Zhang, King and Shang, and a timer, for the benchmarks."""

from time import perf_counter

import numpy as np
import pandas as pd


def design(n, seed=0, d=3):
    """Uniform regressors x1 to xd, and errors from 0.7 N(0, 0.7^2) + 0.3 N(0, 1.5^2)."""
    rng = np.random.default_rng(seed)
    x = rng.random((3, n))
    terms = np.sin(2 * np.pi * x[0]), 4 * (1 - x[1] ** 2), 2 * x[2] / (1 + 0.8 * x[2] ** 2)
    errors = rng.normal(size=n) * np.where(rng.random(n) < 0.7, 0.7, 1.5)
    return pd.DataFrame({f"x{k + 1}": x[k] for k in range(d)}).assign(y=sum(terms[:d]) + errors)


def timed(function, *args, repeats=1, **kwargs):
    """The function's last result, and its least wall time in seconds."""
    seconds = np.inf
    for _ in range(repeats):
        began = perf_counter()
        result = function(*args, **kwargs)
        seconds = min(seconds, perf_counter() - began)
    return result, seconds
