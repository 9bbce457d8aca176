"""What every model can do. A model holds no data, so one object serves any number of fits."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
from joblib import cpu_count

from bayesdens.arrays import Seed
from bayesdens.exceptions import ConvergenceWarning, DataWarning, LongRunWarning
from bayesdens.fit import Fit
from bayesdens.model import Likelihood, Posterior
from bayesdens.model.nuts import sample_nuts, with_likelihood
from bayesdens.model.parameters import check_prior
from bayesdens.model.prior import check_bounds, flatten, prior_model
from bayesdens.progress import progress
from bayesdens.sample import Sample
from bayesdens.sampling.run import Run

SAMPLERS = ("tailored", "random-walk", "nuts")
LONG_RUN_SECONDS = 900


class Model[F: Fit](ABC):
    """A PyMC model with a few parameters and a compiled likelihood.

    A subclass writes `bind`, and names the class of its fits in `fit_class`.

    Parameters
    ----------
    priors
        From parameter name to a PyMC distribution (``pm.Gamma.dist(...)``), or to a number that
        fixes the parameter. The others keep their defaults, which follow the data's units.
    """

    fit_class: Callable[[Any, Posterior, Sample, bool], F]

    def __init__(self, priors: Mapping[str, Any] | None = None) -> None:
        if priors is not None and not isinstance(priors, Mapping):
            raise ValueError(f"priors must be a dict from name to distribution, not {priors!r}.")
        self.priors = dict(priors or {})
        for key, prior in self.priors.items():
            check_prior(key, prior)

    @abstractmethod
    def bind(self, data: Any) -> Likelihood:
        """Check and prepare the data, and return their likelihood."""

    def pymc_model(self, data: Any) -> pm.Model:
        """The model for these data, for use with plain `pm.sample` and ArviZ."""
        likelihood = self._bind_aloud(data)
        return with_likelihood(prior_model(likelihood.parameters, self.priors), likelihood)

    def log_likelihood(self, data: Any, **params: Any) -> float:
        """The log-likelihood at the given parameters. Fixed ones may be left out."""
        likelihood = self._bind_aloud(data)
        return float(likelihood.at(self._complete(likelihood.parameters, params)[None])[0])

    def fit(
        self,
        data: Any,
        *,
        draws: int | None = None,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        sampler: str = "tailored",
        random_seed: Seed = None,
        progressbar: bool = True,
        initvals: Mapping[str, Any] | None = None,
    ) -> F:
        """Sample the posterior.

        Parameters
        ----------
        draws
            For each chain. By default sampling goes on until every ESS is at least 400 and every
            R-hat at most 1.01, up to 100,000 draws in all, or 10,000 if the chains are stuck. NUTS
            makes 1,000 a chain.
        tune
            Discarded evaluations for each chain. By default, as many as the posterior needs.
        cores
            By default, all. The same seed gives the same draws on any number.
        sampler
            "tailored", "random-walk" or "nuts".
        initvals
            Parameter values from which to start the search for modes, ahead of the usual starts.
        """
        if sampler not in SAMPLERS:
            raise ValueError(f"sampler must be one of {', '.join(SAMPLERS)}, not {sampler!r}.")
        _check_counts(draws=(draws, 10), tune=(tune, 0), chains=(chains, 1), cores=(cores, 1))
        likelihood = self._bind_aloud(data)
        _announce_long_run(likelihood, draws and draws * chains, cores)
        posterior, rng = Posterior(likelihood, self.priors), np.random.default_rng(random_seed)
        with posterior.on_threads(cores) as log_density, progress(progressbar) as update:
            update("Finding modes", 0, None)
            modes = posterior.modes(log_density, cores, initvals)
            run = Run(log_density, modes, posterior.reported, rng, chains, draws, tune, update)
            if sampler != "nuts":
                sample = run.tailored() if sampler == "tailored" else run.random_walk()
        if sampler == "nuts":  # outside the threads, which forked workers would not survive
            sample = sample_nuts(posterior, modes, draws, tune, chains, cores, rng, progressbar)
        fit = self.fit_class(self, posterior, sample, run.interrupted)
        if fit.problems:
            warnings.warn(fit.problems[0], ConvergenceWarning, stacklevel=2)
        return fit

    def _bind_aloud(self, data: Any) -> Likelihood:
        likelihood = self.bind(data)
        for note in likelihood.notes:
            warnings.warn(note, DataWarning, stacklevel=3)
        return likelihood

    def _fixed(self, parameters: Any) -> Any:
        """A flat vector of the fixed parameter values, with NaN for the free ones."""
        fixed = {p.name: p.default for p in parameters if _is_number(p.default)}
        for p in parameters:
            for key in p.keys():  # noqa: SIM118
                if key in self.priors:
                    name, root = p.reported_as(key)
                    fixed.pop(name, None)
                    if _is_number(self.priors[key]):
                        fixed[name] = np.asarray(self.priors[key], float) ** root
        return flatten(fixed, parameters)

    def _complete(self, parameters: Any, params: Mapping[str, Any]) -> Any:
        """A flat vector of the given parameter values, with the fixed ones filled in."""
        given = flatten(params, parameters)
        flat = np.where(np.isnan(given), self._fixed(parameters), given)
        labels = np.array([label for p in parameters for label in p.labels])
        if np.isnan(flat).any():
            raise ValueError(f"Give a value for {', '.join(labels[np.isnan(flat)])}.")
        check_bounds(flat[None], parameters)
        return flat


def _is_number(prior: Any) -> bool:
    return isinstance(prior, int | float | list | tuple | np.ndarray | np.number)


def _check_counts(**counts: tuple[Any, int]) -> None:
    for name, (value, least) in counts.items():
        if value is not None and not (isinstance(value, int | np.integer) and value >= least):
            raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _announce_long_run(likelihood: Likelihood, draws: int | None, cores: int | None) -> None:
    seconds = likelihood.seconds(draws or 1000) / (cores or cpu_count())
    if seconds > LONG_RUN_SECONDS:
        length = f"{seconds / 3600:.1f} hours" if seconds > 3600 else f"{seconds / 60:.0f} minutes"
        warnings.warn(
            f"This fit will take roughly {length}. Fewer rows or regressors are much faster. "
            "Once sampling has begun, Ctrl-C stops it and keeps the draws so far.",
            LongRunWarning,
            stacklevel=3,
        )
