"""The sampler on targets whose answers are known and that one multivariate t cannot cover."""

import numpy as np
import pytest
from scipy import stats

from bayesdens.evidence import estimate
from bayesdens.sampling.diagnostics import Mixing
from bayesdens.sampling.modes import find_modes
from bayesdens.sampling.run import Run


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
