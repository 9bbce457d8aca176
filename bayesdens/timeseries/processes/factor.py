"""The dynamic factor model with observed factors (the paper's sections 4.1 and 5)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from bayesdens.arrays import Floats, Ints
from bayesdens.kernels.filters.scores import log_scores
from bayesdens.model import Values, from_data
from bayesdens.timeseries.laws.base import Law, Paths, Track, noise
from bayesdens.timeseries.laws.linear import LinearLaw, arma_law
from bayesdens.timeseries.mixture import Mixture
from bayesdens.timeseries.observed import FormulaProcess
from bayesdens.timeseries.process import whole
from bayesdens.timeseries.processes.arma import MOST_LAGS, is_stationary
from bayesdens.timeseries.regress import arma_start, regress, size
from bayesdens.timeseries.series import Series
from bayesdens.timeseries.unknowns import Intercept, Positive, Real, Unknown, coefficients


class DynamicFactor(FormulaProcess):
    """y[t] = const + beta . x[t] + sigma xi[t], with observed, independent ARMA(p, q) factors.

    Each factor has its own `state_const`, AR coefficients `gamma`, MA coefficients `theta` and
    shock scale `state_sigma`. The likelihood is that of y and the factors together.

    Parameters
    ----------
    formula
        The outcome and its factors, as in ``"y ~ x1 + x2"``.
    """

    _region = "Each factor's gamma must be that of a stationary autoregression."

    def __init__(
        self, formula: str, p: int = 1, q: int = 0, *, priors: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(formula or "", priors)
        self.p, self.q = whole("p", p, 1, MOST_LAGS), whole("q", q, 0, MOST_LAGS)

    def _unknowns(self, series: Series) -> list[Unknown]:
        each = {"factor": series.factors}
        means, sds, noises = np.array([(x.mean, x.sd, x.noise) for x in series.components]).T
        return [
            Real("beta", 0.0, 2 * series.sd / sds, coords=each),
            _Level("const", series.mean, 2 * series.sd, means),
            Positive("sigma", series.sd / 2),
            *coefficients("gamma", self.p, coords=each),
            *coefficients("theta", self.q, sign=-1, coords=each),
            Intercept("state_const", means, 2 * sds, "gamma", coords=each),
            Positive("state_sigma", np.minimum(sds, noises), coords=each),
        ]

    def _law(self, params: Mapping[str, Any]) -> "FactorLaw":
        theta = params.get("theta", [()] * len(params["beta"]))
        each = zip(
            params["state_const"], params["gamma"], theta, params["state_sigma"], strict=True
        )
        factors = [arma_law(*values) for values in each]
        return FactorLaw(params["const"], params["beta"], params["sigma"], factors)

    def _is_stationary(self, values: Values) -> Any:
        return is_stationary(values["gamma"], self.p)

    def _constrained(self) -> tuple[str, ...]:
        return ("gamma",) if self.p > 1 else ()

    def _starts(self, series: Series) -> list[dict[str, Any]]:
        const, beta, residuals = regress(series.y, series.x.T)
        start = {"const": const, "beta": beta, "sigma": max(size(residuals), 1e-6 * series.sd)}
        fits = zip(*(arma_start(x, self.p, self.q) for x in series.components), strict=True)
        names = ("state_const", "gamma", "theta", "state_sigma")
        named = ((name, np.array(fit)) for name, fit in zip(names, fits, strict=True))
        return [start | {name: _without_lone_lag(value) for name, value in named if value.size}]

    def _least_squares(self, series: Series, fixed: Values) -> dict[str, Any]:
        if self.q:
            return super()._least_squares(series, fixed)
        const, beta, errors = regress(
            series.y, series.x.T, np.append(fixed["const"], fixed["beta"])
        )
        held = np.column_stack([fixed["state_const"], fixed["gamma"]])
        pairs = zip(series.components, held, strict=True)
        consts, gammas, shocks = zip(
            *(regress(x.y, x.lagged(self.p), h) for x, h in pairs), strict=True
        )
        scales = {"sigma": size(errors), "state_sigma": [size(shock) for shock in shocks]}
        return {
            "const": const,
            "beta": beta,
            "state_const": consts,
            "gamma": _without_lone_lag(np.array(gammas)),
            **{k: np.where(np.isnan(fixed[k]), scale, fixed[k]) for k, scale in scales.items()},
        }


def _without_lone_lag(value: Floats) -> Floats:
    return value[:, 0] if value.shape[1:] == (1,) else value


@dataclass
class _Level(Real):
    """The intercept at which y is Normal(centre, spread) when the factors are at `means`."""

    means: Floats

    def prior(self) -> Any:
        def recipe(earlier: dict[str, Any]) -> Any:
            level = pm.Normal("level", from_data(self.centre), from_data(self.spread))
            return level - (earlier["beta"] * from_data(self.means)).sum()

        return recipe

    def value(self, z: Floats, earlier: Values) -> Floats:
        return super().value(z, earlier) - earlier["beta"] @ self.means

    def point(self, value: Floats, earlier: Values) -> Floats:
        return super().point(value + earlier["beta"] @ self.means, earlier)


class FactorLaw(Law):
    """A regression on independent Gaussian factors."""

    def __init__(
        self, const: float, beta: Floats, sigma: float, factors: Sequence[LinearLaw]
    ) -> None:
        self.const, self.beta, self.sigma, self.factors = const, beta, sigma, factors
        self._columns = np.cumsum([0, *(len(factor.z) for factor in factors)])

    def _outcome(self, means: Any, variances: Any) -> Mixture:
        variance = self.sigma**2 + self.beta**2 @ np.array(variances)
        parts = self.const + self.beta @ np.array(means), np.sqrt(variance)
        return self.mixture([np.asarray(part)[..., None] for part in parts])

    def scores(self, series: Series) -> Floats:
        loc = self.const + self.beta @ series.x
        own = log_scores(series.y, loc, np.full(len(loc), self.sigma), np.inf)
        pairs = zip(self.factors, series.components, strict=True)
        return np.concatenate([own, *(factor.scores(x) for factor, x in pairs)])

    def predictive(self, series: Series, first: int) -> Mixture:
        pairs = zip(self.factors, series.components, strict=True)
        means, variances = np.stack([factor.one_step(x) for factor, x in pairs], axis=1)
        return self._outcome(means[:, first:], variances[:, first:])

    def forecast(self, series: Series, horizons: Ints, m: int, rng: np.random.Generator) -> Mixture:
        return self.filtered_forecast(series, horizons)

    def stationary(self) -> Mixture:
        return self._outcome([x.mean for x in self.factors], [x.variance for x in self.factors])

    def start(self, paths: int, rng: np.random.Generator, after: Series | None = None) -> Floats:
        return np.hstack([factor.start(paths, rng) for factor in self.factors])

    def advance(self, states: Floats, steps: int, rng: np.random.Generator) -> Paths:
        x = []
        for factor, first, last in zip(
            self.factors, self._columns, self._columns[1:], strict=False
        ):
            own = states[:, first:last].copy()
            x.append(factor.advance(own, steps, rng).y)
            states[:, first:last] = own
        loc = self.const + np.tensordot(self.beta, x, 1)
        y = loc + self.sigma * noise(rng, loc.shape)
        return Paths(y, (loc, np.broadcast_to(self.sigma, loc.shape)), tuple(x))

    def tracks(self, series: Series) -> dict[str, Track]:
        return {"signal": Track(self.const + self.beta @ series.x)}

    def observed_states(self, series: Series) -> Floats:
        return (self.beta @ series.x)[:, None]

    def given(self, states: Floats) -> Mixture:
        return self.mixture([self.const + states[:, 0], self.sigma])
