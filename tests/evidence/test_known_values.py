"""`marginal_likelihood` against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

from bayesdens.evidence import marginal_likelihood
from benchmarks import evidence_models as known

METHODS = ["bridge", "chib", "geweke"]
slow = pytest.mark.slow
transforms = pm.distributions.transforms


def by_every_method(problem, trace=None):
    trace = problem.trace() if trace is None else trace
    results = [marginal_likelihood(trace, problem.model, m, random_seed=1) for m in METHODS]
    assert all(result.reliable for result in results)
    errors = np.array([result.log_value - problem.truth for result in results])
    return np.abs(errors), np.array([result.std_error for result in results])


@pytest.mark.parametrize("covariate", known.RADIATA)
def test_radiata_pine(covariate, reference_data):
    errors, _ = by_every_method(known.radiata(reference_data("radiata_pine"), covariate))
    assert errors.max() < 0.01


@pytest.mark.parametrize(
    "covariates", [pytest.param(c, marks=[] if len(c) == 4 else slow) for c in known.NODAL]
)
def test_nodal_probit_from_a_gibbs_sampler(covariates, reference_data):
    errors, _ = by_every_method(known.nodal(reference_data("nodal"), covariates))
    assert errors.max() < 0.03


@pytest.mark.parametrize("name", known.CONJUGATE)
def test_conjugate_models_with_constrained_parameters(name):
    errors, std_errors = by_every_method(known.CONJUGATE[name]())
    assert (errors < 3 * std_errors).all()
    assert std_errors.max() < 0.02


def test_an_ordered_prior_with_unequal_means_is_normalised_by_simulation():
    problem = known.ordered(prior_mean=(-0.5, 0.5))
    result = marginal_likelihood(problem.trace(), problem.model, random_seed=1)
    assert abs(result.log_value - problem.truth) < 3 * result.std_error < 0.03
    assert "'mu' reaches 0.76" in str(result)


def test_a_hundred_parameters():
    problem = known.hierarchical()
    result = marginal_likelihood(problem.trace(), problem.model, random_seed=1)
    assert result.log_value == pytest.approx(problem.truth, abs=0.1)
    assert result.reliable


@slow
@pytest.mark.parametrize("sampler", ["pymc", "nutpie", "metropolis", "slice", "smc", "compound"])
def test_any_sampler_will_do(sampler, reference_data):
    problem = known.radiata(reference_data("radiata_pine"), "x")
    options = {"random_seed": 1, "chains": 4, "cores": 1, "progressbar": False}
    with problem.model as model:
        steps = {
            "metropolis": pm.Metropolis,
            "slice": pm.Slice,
            "compound": lambda: [pm.NUTS([model["beta"]]), pm.Slice([model["tau"]])],
        }
        if sampler == "smc":
            trace = pm.sample_smc(1000, **options)
        elif sampler in steps:
            trace = pm.sample(step=steps[sampler](), **options)
        else:
            trace = pm.sample(nuts_sampler=sampler, **options)
    errors, std_errors = by_every_method(problem, trace)
    assert (errors < 3.5 * std_errors).all()
    if sampler in ("pymc", "nutpie"):
        del trace["constant_data"]  # so that only the recorded density can give it away
        with pytest.raises(ValueError, match="this model does not give"):
            marginal_likelihood(trace, known.radiata(reference_data("radiata_pine"), "z").model)


def bounds_from_another_variable():
    edge = pm.Exponential("edge", 1)
    pm.Uniform("x", -edge, 2 * edge, shape=2)


def named_dimensions():
    import pymc.dims as pmd

    pm.modelcontext(None).add_coord("group", range(3))
    pmd.Normal("x", 0, 1 + pmd.HalfNormal("scale", 1), dims="group")


PRIORS = {
    "dependent bounds": bounds_from_another_variable,
    "angle": lambda: pm.VonMises("x", 3, 1),
    "other transform": lambda: pm.Gamma("x", 2, 1, default_transform=transforms.log_exp_m1),
    "no transform": lambda: pm.HalfNormal("x", 1, default_transform=None),
    "named dimensions": named_dimensions,
    "correlations": lambda: pm.LKJCorr("x", n=3, eta=2),
    "covariance": lambda: pm.LKJCholeskyCov("x", n=3, eta=2, sd_dist=pm.Exponential.dist(1)),
    "zero sum": lambda: pm.ZeroSumNormal("x", 2, shape=(3, 4), n_zerosum_axes=2),
    "random walk": lambda: pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), steps=4),
    "mixture": lambda: pm.NormalMixture("x", w=[0.3, 0.7], mu=[-3, 3], sigma=1),
    "truncated": lambda: pm.Truncated("x", pm.Gamma.dist(2, 1), lower=1, upper=3),
}


def assert_integrates_to_one(model, draws):
    result = marginal_likelihood(known.as_trace(draws), model, random_seed=1)
    assert abs(result.log_value) < 3.5 * result.std_error < 0.1


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=slow if i > 1 else []) for i, name in enumerate(PRIORS)]
)
def test_with_no_data_the_marginal_likelihood_is_one(name):
    with pm.Model() as model:
        PRIORS[name]()
    draws = pm.draw(model.free_RVs, 4000, random_seed=1)
    assert_integrates_to_one(
        model, {rv.name: x for rv, x in zip(model.free_RVs, draws, strict=True)}
    )


def test_a_log_transformed_normal_is_a_half_normal():
    with pm.Model() as model:
        pm.Normal("half", shape=2, transform=transforms.log)
    draws = np.abs(np.random.default_rng(1).normal(size=(4000, 2)))
    assert_integrates_to_one(model, {"half": draws})


@slow
def test_rows_of_ordered_values_with_an_unknown_scale():
    with pm.Model() as model:
        scale = pm.LogNormal("scale", 0, 0.3)
        pm.Exponential("sorted", scale=scale, shape=(2, 3), transform=transforms.ordered)
    rng = np.random.default_rng(1)
    scale = rng.lognormal(0, 0.3, 4000)
    values = np.sort(rng.exponential(scale[:, None, None], (4000, 2, 3)))
    assert_integrates_to_one(model, {"scale": scale, "sorted": values})


def test_a_bambi_model_with_group_effects_works_as_it_comes():
    bambi = pytest.importorskip("bambi")
    rng = np.random.default_rng(1)
    group, x = np.arange(40) % 5, rng.normal(3, 1, 40)
    y = 1 + 0.5 * x + rng.normal(size=5)[group] + rng.normal(size=40)
    wide = bambi.Prior("Normal", mu=0, sigma=2)
    effects = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=1))
    priors = {"Intercept": wide, "x": wide, "1|g": effects, "sigma": 1.0}
    model = bambi.Model("y ~ x + (1|g)", pd.DataFrame({"y": y, "x": x, "g": group}), priors=priors)
    trace = model.fit(chains=2, cores=1, random_seed=1, progressbar=False)

    fixed = 4 + 4 * np.outer(x - x.mean(), x - x.mean()) + np.eye(40)
    grid = np.arange(0.01, 6, 0.02)
    given_scale = [
        stats.multivariate_normal.logpdf(y, cov=fixed + scale**2 * (group == group[:, None]))
        for scale in grid
    ]
    truth = special.logsumexp(given_scale, b=0.02 * stats.halfnorm.pdf(grid))
    result = marginal_likelihood(trace, model, random_seed=1)
    assert abs(result.log_value - truth) < 3 * result.std_error < 0.15
    with pytest.raises(ValueError, match="Pass the Bambi model itself"):
        marginal_likelihood(trace, model.backend.model)


@slow
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + c + (x|g)", "gaussian"),
        ("c ~ x + y", "categorical"),
        ("o ~ x", "cumulative"),
        ("y ~ x * c; sigma ~ x", "t"),
    ],
)
def test_bambi_traces_are_restored_to_what_the_sampler_saw(formula, family):
    """A trace that was restored wrongly is refused, for not matching its recorded density."""
    bambi = pytest.importorskip("bambi")
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(2, 1, (90, 2)), columns=["x", "y"])
    data["c"], data["g"] = rng.choice(list("abc"), 90), rng.choice(list("stuv"), 90)
    data["o"] = pd.Categorical(data["c"], ordered=True)
    model = bambi.Model(bambi.Formula(*formula.split("; ")), data, family=family)
    trace = model.fit(chains=2, cores=1, random_seed=1, progressbar=False, target_accept=0.95)
    bridge, geweke = (marginal_likelihood(trace, model, m, random_seed=1) for m in METHODS[::2])
    assert bridge.reliable
    assert abs(bridge.log_value - geweke.log_value) < 3 * geweke.std_error


@slow
def test_missing_values_named_dimensions_and_a_frozen_model():
    from pymc.model.transform.optimization import freeze_dims_and_data

    y = np.array([0.3, np.nan, 1.2, 0.8])
    with (
        pm.Model(coords={"row": list("abcd")}) as model,
        pytest.warns(pm.exceptions.ImputationWarning),
    ):
        with pm.Model("inner"):
            mu = pm.Normal("mu")
        pm.Normal("y", mu, pm.Data("noise", np.ones(4), dims="row"), observed=y, dims="row")
    trace = pm.sample(model=model, chains=1, random_seed=1, progressbar=False, nuts_sampler="pymc")
    truth = stats.multivariate_normal.logpdf(y[[0, 2, 3]], cov=1 + np.eye(3))
    for each in (model, freeze_dims_and_data(model)):
        result = marginal_likelihood(trace, each, random_seed=1)
        assert abs(result.log_value - truth) < 3 * result.std_error < 0.03
