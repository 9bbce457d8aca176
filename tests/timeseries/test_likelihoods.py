"""Filters against published values, other libraries and slow transcriptions."""

from itertools import product

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, special, stats

import bayesdens as bd

pytestmark = pytest.mark.filterwarnings("ignore::bayesdens.DataWarning")


def test_fed_funds_switching_mean(reference_data):
    y = reference_data("fedfunds")["fedfunds"]
    process = bd.MarkovSwitching(switching_variance=False)
    moves = [[0.9820939, 0.0179061], [0.0503587, 0.9496413]]
    published = {"mu": [3.70877, 9.556793], "sigma": 2.107562, "P": moves}
    assert process.log_likelihood(y, **published) == pytest.approx(-508.63592, abs=1e-4)
    estimate = process.estimate(y)
    assert estimate.log_likelihood == pytest.approx(-508.63592, abs=1e-4)
    for name, value in published.items():
        assert estimate.params[name] == pytest.approx(np.array(value), abs=2e-3)


def test_dem_gbp_garch_benchmark(reference_data):
    estimate = bd.GARCH().estimate(reference_data("dem_gbp")["rate"])
    table = estimate.summary()
    assert estimate.log_likelihood == pytest.approx(-1106.607881, abs=1e-5)
    published = [-0.00619041, 0.0107613, 0.153134, 0.805974]
    assert table["estimate"].to_numpy() == pytest.approx(published, rel=1e-3)
    errors = [0.00846212, 0.00285271, 0.0265228, 0.0335527]
    assert table["std_error"].to_numpy() == pytest.approx(errors, rel=1e-3)


def test_kim_shephard_chib_pound_dollar(reference_data, fitted):
    y = reference_data("pound_dollar_1981_1985").iloc[:, -1]
    priors = {
        "const": 0,
        "mu": pm.Normal.dist(0, 10**0.5),
        "sigma_eta2": pm.InverseGamma.dist(2.5, 0.025),
    }
    fit = fitted(
        bd.StochasticVolatility(persistence=(20, 1.5), priors=priors), y - y.mean(), draws=1500
    )
    draws = fit.draws()
    assert draws["phi"].mean() == pytest.approx(0.97779, abs=0.0015)
    assert draws["sigma_eta"].mean() == pytest.approx(0.15850, abs=0.004)
    # exp(mu / 2) has a heavy right tail as phi nears one, which steadies its mean only slowly.
    assert np.exp(draws["mu"] / 2).mean() == pytest.approx(0.64733, abs=0.025)


@given(st.integers(0, 3), st.integers(0, 2), st.integers(0, 2**16))
def test_arma_is_a_multivariate_normal_even_with_gaps(p, q, seed):
    from statsmodels.tsa.arima_process import arma_acovf

    rng = np.random.default_rng(seed)
    phi, theta = (
        -np.poly(rng.uniform(-0.9, 0.9, 3))[1:] if p == 3 else rng.uniform(-0.45, 0.45, p),
        rng.uniform(-0.9, 0.9, q),
    )
    y = rng.normal(size=120)
    y[rng.choice(120, 6)] = np.nan
    seen = ~np.isnan(y)
    cov = linalg.toeplitz(arma_acovf(np.append(1, -phi), np.append(1, theta), 120, 0.49))
    expected = stats.multivariate_normal(cov=cov[np.ix_(seen, seen)]).logpdf(
        y[seen] - 0.2 / (1 - phi.sum())
    )
    params = {k: v for k, v in {"phi": phi, "theta": theta}.items() if v.size}
    actual = bd.ARMA(p, q).log_likelihood(y, const=0.2, sigma=0.7, **params)
    assert actual == pytest.approx(expected, rel=1e-7)


def test_arma_estimate_and_forecast_match_statsmodels(examples):
    from statsmodels.tsa.arima.model import ARIMA

    process, params = examples["arma"]
    y = process.simulate(400, random_seed=3, **params)
    ours, theirs = process.estimate(y), ARIMA(y, order=(2, 0, 1)).fit()
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-4)
    forecast, expected = ours.forecast([1, 2, 3]), theirs.get_forecast(3)
    assert forecast.mean() == pytest.approx(expected.predicted_mean, abs=1e-3)
    assert forecast.std() == pytest.approx(expected.se_mean, rel=1e-3)


def test_latent_states_match_gaussian_conditioning():
    params = {"const": 1, "beta": [0.5, 0.8], "gamma": [0.3, 0.9], "sigma": 0.7}
    params |= {"state_const": [0.5, -0.1]}
    process = bd.LinearStateSpace(2, priors={k: v for k, v in params.items() if k != "const"})
    y = process.simulate(60, random_seed=1, const=1)
    y[20:23] = np.nan
    seen, estimate = ~np.isnan(y), process.estimate(y)
    each = [linalg.toeplitz(g ** np.arange(60)) / (1 - g * g) for g in params["gamma"]]
    cov = (0.25 * each[0] + 0.64 * each[1] + 0.49 * np.eye(60))[np.ix_(seen, seen)]
    errors = y[seen] - estimate.params["const"] - 0.5 * 0.5 / 0.7 + 0.8
    assert estimate.log_likelihood == pytest.approx(
        stats.multivariate_normal(cov=cov).logpdf(errors)
    )
    gain = 0.8 * each[1][:, seen] @ np.linalg.inv(cov)
    sd = np.sqrt(np.diag(each[1] - gain @ (0.8 * each[1][seen])))
    states = estimate.states()
    assert states["state[2]"].to_numpy() == pytest.approx(gain @ errors - 1)
    assert (states["state[2]_upper"] - states["state[2]"]).to_numpy() == pytest.approx(
        1.959964 * sd
    )


def test_factor_likelihood_is_that_of_its_parts():
    process = bd.DynamicFactor("y ~ a + b", q=1)
    params = {"beta": [2, -1], "sigma": 0.5, "gamma": [0.5, 0.8], "theta": [0.3, -0.4]}
    data = process.simulate(80, random_seed=1, state_sigma=[1, 2], **params)
    expected = stats.norm(2 * data.a - data.b, 0.5).logpdf(data.y).sum()
    expected += bd.ARMA().log_likelihood(data.a, phi=0.5, theta=0.3, sigma=1)
    expected += bd.ARMA().log_likelihood(data.b, phi=0.8, theta=-0.4, sigma=2)
    assert process.log_likelihood(data, state_sigma=[1, 2], **params) == pytest.approx(expected)


def test_correlated_factors_are_a_vector_autoregression(examples):
    process, params = examples["linked"]
    data = process.simulate(200, random_seed=1, **params)
    x, (ab, ac, bc) = data[["a", "b", "c"]].to_numpy(), params["rho"]
    shocks = stats.multivariate_normal(cov=[[1, ab, ac], [ab, 1, bc], [ac, bc, 1]])
    expected = shocks.logpdf(x[100:] - params["gamma"] * x[99:-1]).sum()
    expected += stats.norm(x[100:] @ params["beta"]).logpdf(data.y[100:]).sum()
    whole, part = (process.log_likelihood(rows, **params) for rows in (data, data[:100]))
    assert whole - part == pytest.approx(expected)
    squares, likelihood = (process.estimate(data, method).params["rho"] for method in ("ls", "ml"))
    assert squares == pytest.approx(likelihood, abs=0.02)


def test_least_squares_is_the_papers(examples):
    y = bd.AR().simulate(200, random_seed=1, phi=0.7, sigma=1)
    estimate = bd.AR(priors={"const": 0, "sigma": 1}).estimate(y, method="ls")
    assert estimate.params["phi"] == pytest.approx(y[1:] @ y[:-1] / (y[:-1] @ y[:-1]))
    unit = {"const": 0, "sigma": 1, "state_const": 0, "state_sigma": 1}
    process = bd.DynamicFactor("y ~ a + b + c", priors=unit)
    data = process.simulate(200, random_seed=1, **examples["factor"][1])
    x, params = data[["a", "b", "c"]].to_numpy(), process.estimate(data, method="ls").params
    assert params["beta"] == pytest.approx(np.linalg.lstsq(x, data.y)[0])
    assert params["gamma"] == pytest.approx((x[1:] * x[:-1]).sum(0) / (x[:-1] ** 2).sum(0))


def test_switching_matches_statsmodels(examples):
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    process, params = examples["switching"]
    y = process.simulate(500, random_seed=4, **params)
    estimate = process.estimate(y)
    at, peer = estimate.params, MarkovRegression(y, 2, switching_variance=True)
    theirs = peer.smooth([*at["P"][:, 0], *at["mu"], *at["sigma"] ** 2])
    assert estimate.log_likelihood == pytest.approx(theirs.llf, abs=1e-7)
    assert estimate.log_likelihood > peer.fit().llf - 1e-3
    assert estimate.states().to_numpy() == pytest.approx(theirs.smoothed_marginal_probabilities)


@given(st.integers(0, 2**16), st.sampled_from([5.0, np.inf]), st.sampled_from([1.0, 300.0]))
def test_forward_filter_sums_over_every_path(seed, nu, outlier):
    rng = np.random.default_rng(seed)
    mu, sigma, moves = rng.normal(size=2), rng.uniform(0.2, 2, 2), rng.dirichlet([1, 1], 2)
    y = rng.normal(size=10) * np.where(np.arange(10) == 4, outlier, 1)
    paths = np.array(list(product([0, 1], repeat=10)))
    first = np.array([moves[1, 0], moves[0, 1]]) / (moves[1, 0] + moves[0, 1])
    logs = stats.t(nu, mu[paths], sigma[paths] * np.sqrt(1 - 2 / nu)).logpdf(y).sum(axis=1)
    logs += np.log(first[paths[:, 0]]) + np.log(moves[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    shocks, tails = ("gaussian", {}) if nu == np.inf else ("student", {"nu": nu})
    actual = bd.MarkovSwitching(shocks=shocks).log_likelihood(
        y, mu=mu, sigma=sigma, P=moves, **tails
    )
    assert actual == pytest.approx(special.logsumexp(logs), rel=1e-9)


@pytest.mark.parametrize("name", ["garch", "garch-t"])
def test_garch_matches_arch(examples, name):
    from arch import arch_model

    process, params = examples[name]
    y = process.simulate(800, random_seed=1, **params)
    peer = arch_model(y, dist="t" if "nu" in params else "normal", rescale=False)
    theirs = peer.fit(disp="off", backcast=np.mean((y - y.mean()) ** 2))
    ours = process.log_likelihood(y, **dict(zip(params, theirs.params, strict=True)))
    assert ours == pytest.approx(theirs.loglikelihood, abs=2e-3)
    assert process.estimate(y).summary()["estimate"].to_numpy() == pytest.approx(
        theirs.params, rel=0.01
    )


def test_threshold_likelihood_is_its_formula(examples):
    process, params = examples["setar"]
    y = process.simulate(50, random_seed=1, **params)
    const, phi, sigma = (np.array(params[k])[1 * (y[:-2] > 0.5)] for k in ("const", "phi", "sigma"))
    expected = stats.norm(const + phi * y[1:-1], sigma).logpdf(y[2:]).sum()
    expected += stats.norm(y.mean(), y.std()).logpdf(y[:2]).sum()
    assert process.log_likelihood(y, **params) == pytest.approx(expected)


def dense_volatility_filter(y, mu, phi, sigma_eta, c=0.0):
    """Log-likelihood and smoothed mean of h, on a grid far wider and finer than is needed."""
    spread = sigma_eta / np.sqrt(1 - phi**2)
    h = mu + np.arange(-9 * spread, 9 * spread + 6, min(sigma_eta / 2, 0.2))
    moves = stats.norm(mu + phi * (h[:, None] - mu), sigma_eta).pdf(h) * (h[1] - h[0])
    emitted = stats.norm(c * np.exp(h), np.exp(h / 2)).pdf(y[:, None])
    belief, filtered, total = stats.norm(mu, spread).pdf(h) * (h[1] - h[0]), [], 0.0
    for density in emitted:
        total += np.log(belief @ density)
        filtered.append(belief * density / (belief @ density))
        belief = filtered[-1] @ moves
    pull, means = np.ones(len(h)), []
    for density, belief in zip(emitted[::-1], filtered[::-1], strict=True):
        means.append(belief * pull @ h / (belief @ pull))
        pull = moves @ (density * pull) / (density @ pull)
    return total, np.array(means[::-1])


@pytest.mark.parametrize("crash", [0, 20])
@pytest.mark.parametrize(
    ("phi", "sigma_eta"),
    [(0.97, 0.135), (0.998, 0.08), (0.9, 0.05), (0, 0.3), (-0.6, 0.5), (0.8, 1.5)],
)
def test_volatility_grid_matches_a_dense_one(phi, sigma_eta, crash):
    params = {"mu": -0.5, "phi": phi, "sigma_eta": sigma_eta, "c": 0.3}
    process = bd.StochasticVolatility(in_mean=True, priors=params)
    y = process.simulate(300, random_seed=1)
    y[150] -= crash * np.median(np.abs(y)) / 0.6745
    total, h = dense_volatility_filter(y, **params)
    assert process.log_likelihood(y) == pytest.approx(total, abs=2e-3)
    smoothed = process._law_at({}).smoothed(process.bind(y).series)
    assert smoothed.mean == pytest.approx(h, abs=5e-3)
