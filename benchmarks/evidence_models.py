"""PyMC models whose marginal likelihood is known, for the benchmarks and the tests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
from arviz_base import from_dict
from scipy import special, stats

# By adaptive Gauss-Hermite quadrature, for the models of Chib (1995).
NODAL = {
    (): -38.500,
    ("age",): -43.162,
    ("log_acid",): -37.918,
    ("xray",): -35.324,
    ("stage",): -37.231,
    ("grade",): -39.080,
    ("log_acid", "stage"): -36.129,
    ("log_acid", "xray", "stage"): -34.549,
    ("log_acid", "xray", "stage", "grade"): -36.241,
}
RADIATA = {"x": -310.128286, "z": -301.704602}
CHAINS = 4


@dataclass
class Problem:
    """A model, its exact log marginal likelihood, and a sampler that does not use PyMC."""

    model: pm.Model
    truth: float
    draw: Callable  # (size, rng) to a dict of arrays, chain after chain

    def trace(self, seed=0, draws=1000):
        return as_trace(self.draw(CHAINS * draws, np.random.default_rng(seed)))


def as_trace(values):
    by_chain = {name: x.reshape(CHAINS, -1, *x.shape[1:]) for name, x in values.items()}
    return from_dict({"posterior": by_chain})


def radiata(data, covariate):
    """Strength on one centred covariate, with the normal-gamma prior of Friel and Wyse."""
    y, x = data["y"].to_numpy(float), data[covariate].to_numpy(float)
    design = np.column_stack([np.ones_like(x), x - x.mean()])
    mean, precision = np.array([3000.0, 185.0]), np.array([0.06, 6.0])
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 180_000)
        beta = pm.Normal("beta", mean, tau=tau * precision)
        pm.Normal("y", pm.Data("design", design) @ beta, tau=tau, observed=y)

    def draw(size, rng):
        cov = np.linalg.inv(design.T @ design + np.diag(precision))
        centre = cov @ (design.T @ y + precision * mean)
        squares = np.sum((y - design @ centre) ** 2) + precision @ (centre - mean) ** 2
        tau = rng.gamma(3 + y.size / 2, 1 / (180_000 + squares / 2), size)
        noise = rng.multivariate_normal([0, 0], cov, size)
        return {"tau": tau, "beta": centre + noise / np.sqrt(tau)[:, None]}

    return Problem(model, RADIATA[covariate], draw)


def nodal_design(data, covariates):
    columns = data.assign(one=1.0, log_acid=np.log(data["acid"]))
    return columns[["one", *covariates]].to_numpy(float), data["nodes"].to_numpy(int)


def nodal(data, covariates):
    """Probit regression of nodal involvement, sampled by Albert and Chib's Gibbs sampler."""
    design, y = nodal_design(data, covariates)
    k, sign = design.shape[1], 2 * y - 1
    with pm.Model() as model:
        beta = pm.Normal("beta", 0.75, 5, shape=k)
        pm.Bernoulli("y", pm.math.invprobit(pm.Data("design", design) @ beta), observed=y)

    def draw(size, rng):
        cov = np.linalg.inv(design.T @ design + np.eye(k) / 25)
        root, beta, kept = np.linalg.cholesky(cov), np.zeros((CHAINS, k)), []
        for _ in range(100 + size // CHAINS):
            mean = beta @ design.T
            noise = special.ndtri(rng.random(mean.shape) * special.ndtr(sign * mean))
            latent = mean - sign * noise
            beta = (latent @ design + 0.75 / 25) @ cov + rng.normal(size=beta.shape) @ root.T
            kept.append(beta)
        return {"beta": np.stack(kept[100:], axis=1).reshape(size, k)}

    return Problem(model, NODAL[covariates], draw)


def hierarchical_data(groups=98):
    return np.random.default_rng(5).normal(1, np.hypot(2, 1), groups)


def hierarchical():
    """98 group means around an unknown mean with an unknown spread: 100 parameters.

    Given the spread the model is Gaussian, which leaves one dimension for quadrature.
    """
    y = hierarchical_data()
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 3)
        pm.Normal("y", pm.Normal("theta", mu, tau, shape=y.size), 1, observed=y)
    grid, step = np.linspace(0.005, 6, 600, retstep=True)
    log_joint = stats.halfnorm.logpdf(grid, scale=3) + [
        stats.multivariate_normal.logpdf(y, cov=25 + (1 + tau**2) * np.eye(y.size)) for tau in grid
    ]

    def draw(size, rng):
        tau = rng.choice(grid, size, p=special.softmax(log_joint))
        tau += step * rng.uniform(-0.5, 0.5, size)
        precision = 1 / 25 + y.size / (1 + tau**2)
        mu = rng.normal(y.sum() / (1 + tau**2) / precision, precision**-0.5)
        kept = (tau**2 / (1 + tau**2))[:, None]
        theta = rng.normal(kept * y + (1 - kept) * mu[:, None], np.sqrt(kept))
        return {"mu": mu, "tau": tau, "theta": theta}

    return Problem(model, special.logsumexp(log_joint) + np.log(step), draw)


def positive():
    """Poisson counts with a gamma rate."""
    y = np.array([0, 2, 1, 0])
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 1.5, 0.5), observed=y)
    shape, rate = 1.5 + y.sum(), 0.5 + y.size
    truth = _by_ordinate(
        stats.poisson.logpmf(y, 1).sum(),
        stats.gamma.logpdf(1, 1.5, scale=2),
        stats.gamma.logpdf(1, shape, scale=1 / rate),
    )
    return Problem(model, truth, lambda size, rng: {"rate": rng.gamma(shape, 1 / rate, size)})


def interval():
    """One success in twelve trials, with a beta prior."""
    with pm.Model() as model:
        pm.Binomial("y", 12, pm.Beta("p", 0.5, 2), observed=1)
    truth = stats.betabinom.logpmf(1, 12, 0.5, 2)
    return Problem(model, truth, lambda size, rng: {"p": rng.beta(1.5, 13, size)})


def simplex():
    """Multinomial counts with a Dirichlet prior."""
    prior, y = np.array([1.0, 2.0, 0.5, 1.0]), np.array([5, 0, 3, 9])
    with pm.Model() as model:
        pm.Multinomial("y", y.sum(), pm.Dirichlet("p", prior), observed=y)
    truth = stats.dirichlet_multinomial.logpmf(y, prior, y.sum())
    return Problem(model, truth, lambda size, rng: {"p": rng.dirichlet(prior + y, size)})


def ordered(prior_mean=(0.0, 0.0)):
    """Two normal means known to be in order, each observed once."""
    prior_mean, y = np.array(prior_mean), np.array([0.4, 0.1])
    with pm.Model() as model:
        order = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", prior_mean, 1, transform=order, initval=[-1, 1])
        pm.Normal("y", mu, 1, observed=y)
    centre = (prior_mean + y) / 2
    # The unordered model's, times the chance of the order after the data over that before them.
    after, before = special.log_ndtr([np.diff(centre)[0], np.diff(prior_mean)[0] / np.sqrt(2)])
    truth = stats.norm.logpdf(y, prior_mean, np.sqrt(2)).sum() + after - before

    def draw(size, rng):
        free = rng.normal(centre, np.sqrt(0.5), (5 * size, 2))
        return {"mu": free[free[:, 0] < free[:, 1]][:size]}

    return Problem(model, truth, draw)


def _by_ordinate(log_likelihood, log_prior, log_posterior):
    """Bayes' rule, which holds at any one value of the parameter."""
    return log_likelihood + log_prior - log_posterior


CONJUGATE = {"positive": positive, "interval": interval, "simplex": simplex, "ordered": ordered}


def nuts_sampler(model):
    """Compile once, and return a function from a seed to four chains of 1,000 NUTS draws."""
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    options = {"draws": 1000, "chains": CHAINS, "cores": 1, "progress_bar": False}
    return lambda seed: nutpie.sample(compiled, seed=seed + 1, **options)
