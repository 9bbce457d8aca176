"""The sampler on targets whose answers are known and that one multivariate t cannot cover."""

import numpy as np
import pytest
from scipy import stats

from bayesdens.evidence import estimate
from bayesdens.sampling.diagnostics import Mixing
from bayesdens.sampling.modes import Mode, find_modes
from bayesdens.sampling.run import Run
from bayesdens.sampling.tuning import Tuner


def sample(log_density, k):
    modes = find_modes(log_density, np.zeros((1, k)), [np.full(k, -2.5), np.full(k, 2.5)])
    rng = np.random.default_rng(0)
    return Run(log_density, modes, lambda q: q, rng, 4, None, None, lambda *_: None).tailored()


def two_normals(q, share, apart, width):
    near, far = (stats.norm.logpdf(q, mean, sd) for mean, sd in ((0, 0.1), (apart, width)))
    return np.logaddexp(np.log1p(-share) + near, np.log(share) + far)


@pytest.mark.parametrize(
    ("k", "log_density", "far_share"),
    [
        (
            4,
            lambda q: (
                two_normals(q[:, 0], 0.3, 1.5, 0.03) + two_normals(q[:, 1:], 1e-9, 0, 1).sum(1)
            ),
            0.3,
        ),
        (
            3,
            lambda q: two_normals(q, 0.2, 1.2, 0.6).sum(axis=1),
            0.2 * stats.norm.sf(0.6, 1.2, 0.6),
        ),
        (12, lambda q: two_normals(q, 0.5, 1.2, 0.1).sum(axis=1), 0.5),
    ],
    ids=["a narrow second mode", "shelves", "4096 modes"],
)
def test_the_draws_and_the_evidence_are_right(k, log_density, far_share):
    result = sample(log_density, k)
    assert not Mixing.of(result.points).failing.any()
    assert np.mean(result.points[..., 0] > 0.6) == pytest.approx(far_share, abs=0.07)
    evidence = estimate(result, log_density)
    assert evidence.log_value == pytest.approx(0, abs=4 * evidence.std_error)


def test_chains_that_never_move_are_not_counted_as_mixing():
    mixing = Mixing.of(np.full((4, 500, 1), 0.1))
    assert (mixing.ess, mixing.r_hat, mixing.stuck) == (1, np.inf, True)


def test_stuck_chains_stop_at_a_tenth_of_the_cap():
    def log_density(q):
        return -0.5 * (q**2).sum(axis=1)

    def apart(q):  # as if each chain were alone in a mode of its own
        return q + 10 * np.arange(4)[:, None, None]

    modes, rng = find_modes(log_density, np.zeros((1, 1))), np.random.default_rng(0)
    run = Run(log_density, modes, apart, rng, 4, None, 0, lambda *_: None)
    assert 10_000 <= run.tailored().logp.size < 12_000


def test_piecemeal_chains_follow_a_thin_ridge():
    covariance = np.full((3, 3), 1 - 1e-4) + 1e-4 * np.eye(3)
    target, rng = stats.multivariate_normal(np.zeros(3), covariance), np.random.default_rng(0)
    blind = Mode(np.zeros(3), target.logpdf(np.zeros(3)), 1e-4 * np.eye(3))
    tuner = Tuner(lambda q: np.atleast_1d(target.logpdf(q)), [blind], rng)
    draws = tuner.piecemeal(4).advance(1500).points
    assert draws.std(axis=(0, 1)) == pytest.approx(1, abs=0.15)
    assert (draws[..., 0] - draws[..., 1]).std() == pytest.approx(np.sqrt(2e-4), rel=0.15)
