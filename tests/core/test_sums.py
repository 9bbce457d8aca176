"""The kernel sums against direct log-sum-exp, on every path that the planner can take."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from bayesdens.kernels.sums import Cloud, kernel_sums

SHAPES = {
    "uniform": lambda rng, shape: rng.random(shape),
    "clustered": lambda rng, shape: (
        0.05 * rng.normal(size=shape) + 30 * rng.integers(3, size=shape)
    ),
    "heavy": lambda rng, shape: 0.2 * rng.standard_cauchy(shape),
    "tied": lambda rng, shape: rng.integers(12, size=shape) / 12,
}


def direct(x, y, h, targets, own):
    logs = -0.5 * (((targets[:, :, None] - x[:, None]) / h[:, None, None]) ** 2).sum(axis=0)
    if own is not None:
        logs[np.arange(len(own)), own] = -np.inf
    return softmax(logs, axis=1) @ y, logsumexp(logs, axis=1)


def assert_matches(found, expected, tolerance):
    (sums, log_unit), (mean, log_mass) = found, expected
    np.testing.assert_allclose(sums[1] / sums[0], mean, atol=tolerance)
    np.testing.assert_allclose(np.log(sums[0]) + log_unit, log_mass, atol=tolerance, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("h", [1e-4, 0.03, 0.2, 1e4])
def test_large_leave_one_out_sums_match_direct_ones(shape, d, h):
    rng, n = np.random.default_rng(d), 12_000
    x, y, h = SHAPES[shape](rng, (d, n)), rng.normal(size=n), np.full(d, h)
    sums, log_unit = kernel_sums(Cloud(x), np.vstack([np.ones(n), y]), h)
    rows = np.append(rng.choice(n, 40), np.argsort(np.log(sums[0]) + log_unit)[:400:20])
    assert_matches((sums[:, rows], log_unit[rows]), direct(x, y, h, x[:, rows], rows), 1e-6)


@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from(list(SHAPES)),
    n=st.integers(2, 700),
    d=st.integers(1, 6),
    mode=st.sampled_from(["leave one out", "new", "new, leaving one out"]),
)
def test_any_small_problem_matches_direct_sums(seed, shape, n, d, mode):
    rng = np.random.default_rng(seed)
    x, y, h = SHAPES[shape](rng, (d, n)), rng.normal(size=n), 10 ** rng.uniform(-2.5, 1, d)
    values = np.vstack([np.ones(n), y])
    if mode == "leave one out":
        found, expected = kernel_sums(Cloud(x), values, h), direct(x, y, h, x, np.arange(n))
    else:
        own = rng.integers(n, size=300)
        targets = x[:, own] + 0.1 * rng.normal(size=(d, 300))
        own = None if mode == "new" else own
        found = kernel_sums(Cloud(x), values, h, Cloud(targets), own)
        expected = direct(x, y, h, targets, own)
    assert_matches(found, expected, 1e-6)


def test_complex_inputs_carry_the_derivative():
    rng = np.random.default_rng(0)
    inputs = [
        rng.random((2, 200)),
        1 + rng.random((2, 200)),
        np.array([0.1, 0.3]),
        rng.random((2, 9)),
    ]
    directions = [rng.normal(size=a.shape) for a in inputs]

    def sums(step):
        x, values, h, at = (a + step * along for a, along in zip(inputs, directions, strict=True))
        return kernel_sums(Cloud(x), values, h, Cloud(at))[0]

    np.testing.assert_allclose(sums(1e-30j).imag / 1e-30, (sums(1e-6) - sums(-1e-6)) / 2e-6, 1e-5)
