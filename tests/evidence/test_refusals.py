"""Models and traces that have no marginal likelihood are refused, by the variable's name."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from bayesdens.evidence import marginal_likelihood
from benchmarks.evidence_models import as_trace, interval

transforms = pm.distributions.transforms
Y = np.array([0.3, 1.2, 0.8])
TRUTH = stats.multivariate_normal.logpdf(Y, cov=1 + np.eye(3))


def normal_model(prior_sd=1.0):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, prior_sd), pm.Data("noise", 1.0), observed=Y)
    return model


@pytest.fixture(scope="module")
def model():
    return normal_model()


@pytest.fixture
def trace():
    """What NUTS would record for `normal_model`."""
    mu = np.random.default_rng(0).normal(Y.sum() / 4, 0.5, 4000)
    lp = stats.norm.logpdf(mu) + stats.norm.logpdf(Y, mu[:, None]).sum(axis=1)
    trace = as_trace({"mu": mu})
    trace["sample_stats"] = as_trace({"lp": lp})["posterior"]
    trace["observed_data"] = xr.Dataset({"y": ("row", Y)})
    trace["constant_data"] = xr.Dataset({"noise": 1.0})
    return trace


@pytest.mark.parametrize(
    ("add", "reason"),
    [
        (lambda: pm.Flat("bad"), "improper"),
        (lambda: pm.HalfFlat("bad"), "improper"),
        (lambda: pm.GaussianRandomWalk("bad", init_dist=pm.Flat.dist(), steps=3), "improper"),
        (lambda: pm.Mixture("bad", [0.5, 0.5], [pm.Flat.dist(), pm.Normal.dist()]), "improper"),
        (lambda: pm.ICAR("bad", W=1 - np.eye(3, dtype=int)), "improper"),
        (lambda: pm.CustomDist("bad", logp=lambda x: -(x**2)), "may not integrate to one"),
        (lambda: pm.Poisson("bad", 2), "discrete"),
        (lambda: pm.Censored("bad", pm.Normal.dist(), lower=0, upper=None), "discrete"),
        (lambda: pm.Potential("bad", -(pm.Normal("other") ** 2)), "unnormalised"),
        (lambda: pm.Normal("bad", observed=pm.Minibatch(Y, batch_size=2), total_size=3), "random"),
    ],
)
def test_models_without_a_marginal_likelihood(add, reason, trace):
    with normal_model() as model:
        add()
    with pytest.raises(ValueError, match=f"'bad' .*{reason}"):
        marginal_likelihood(trace, model)


@pytest.mark.parametrize(
    ("add", "reason"),
    [
        (lambda: pm.Normal("bad", pm.Normal("m"), transform=transforms.log), "may depend on 'm'"),
        (lambda: pm.Normal("bad", -6, transform=transforms.log), "too little of its prior"),
    ],
)
def test_cut_priors_that_cannot_be_normalised(add, reason, trace):
    with pm.Model() as model:
        add()
    with pytest.raises(ValueError, match=f"'bad' .*{reason}"):
        marginal_likelihood(trace, model)


def test_a_potential_that_is_a_likelihood_can_be_vouched_for(trace):
    with pm.Model() as model:
        pm.Potential("y", pm.logp(pm.Normal.dist(pm.Normal("mu")), Y))
    result = marginal_likelihood(trace, model, normalised=["y"], random_seed=1)
    assert result.log_value == pytest.approx(TRUTH, abs=0.005)
    with pytest.raises(ValueError, match="'z'"):
        marginal_likelihood(trace, model, normalised=["z"])


def test_a_thinned_trace_is_still_this_models(trace, model):
    trace["posterior"] = trace["posterior"].isel(draw=slice(100, None, 2), chain=[0, 2])
    result = marginal_likelihood(trace, model, random_seed=1)
    assert result.log_value == pytest.approx(TRUTH, abs=0.01)
    np.testing.assert_array_equal(result.observed, Y)


def test_a_trace_from_a_slightly_different_prior(trace):
    with pytest.raises(ValueError, match=r"does not give.*'mu'"):
        marginal_likelihood(trace, normal_model(prior_sd=1.1))


def test_a_trace_from_other_observations(trace, model):
    trace["observed_data"] = xr.Dataset({"y": ("row", Y + 0.01)})
    with pytest.raises(ValueError, match="'y' differ"):
        marginal_likelihood(trace, model)


def test_data_that_were_changed_after_sampling(trace):
    model = normal_model()
    model.set_data("noise", 2.0)
    with pytest.raises(ValueError, match="'noise' differ"):
        marginal_likelihood(trace, model)


def test_a_trace_with_other_variables(model):
    with pytest.raises(ValueError, match="no draws of 'mu'"):
        marginal_likelihood(as_trace({"nu": np.arange(400.0)}), model)
    with pytest.raises(ValueError, match=r"'mu' has shape \(2,\)"):
        marginal_likelihood(as_trace({"mu": np.ones((400, 2))}), model)


def test_a_draw_with_no_density(trace, model):
    trace["posterior"]["mu"][0, 0] = 1e200
    with pytest.raises(ValueError, match="'mu' is not finite at 1 of the draws"):
        marginal_likelihood(trace, model)


def test_a_model_that_grows_is_compiled_again(trace):
    model = normal_model()
    marginal_likelihood(trace, model)
    with model:
        pm.Normal("more", 0, 1, observed=0.0)
    result = marginal_likelihood(trace, model, random_seed=1)
    assert result.log_value == pytest.approx(TRUTH + stats.norm.logpdf(0), abs=0.005)


def test_draws_on_or_beyond_a_bound():
    problem = interval()
    trace = problem.trace()
    p = trace["posterior"]["p"]
    unconstrained = np.log(p / (1 - p))
    p[0, 0] = -0.1
    with pytest.raises(ValueError, match="1 draws of 'p' are missing or outside"):
        marginal_likelihood(trace, problem.model)
    p[0, 0] = 0.0
    with pytest.raises(ValueError, match=r"'p' were rounded onto a bound.*include_transformed"):
        marginal_likelihood(trace, problem.model)
    trace["posterior"]["p_logodds__"] = unconstrained
    result = marginal_likelihood(trace, problem.model, random_seed=1)
    assert result.log_value == pytest.approx(problem.truth, abs=0.01)


def test_arguments_in_the_wrong_order(trace, model):
    with pytest.raises(TypeError, match="first argument is a Model"):
        marginal_likelihood(model, trace)
    with pytest.raises(TypeError, match="second argument is a str"):
        marginal_likelihood(trace, "chib")


def test_a_parameter_out_of_bounds_has_zero_density():
    """Some proposals for an untransformed scale are negative."""
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Uniform("scale", 0, 1, default_transform=None), observed=0.1)
    grid = np.linspace(0.0005, 0.9995, 1000)
    likelihood = stats.norm.pdf(0.1, 0, grid)
    rng = np.random.default_rng(0)
    scale = rng.choice(grid, 4000, p=likelihood / likelihood.sum())
    result = marginal_likelihood(as_trace({"scale": scale}), model, random_seed=1)
    assert abs(result.log_value - np.log(likelihood.mean())) < 3 * result.std_error < 0.05
    assert result.reliable
