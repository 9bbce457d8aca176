"""Compare variants of a kernel regression by Bayes factor."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from bayesdens.comparison import Comparison, bayes_factors
from bayesdens.exceptions import DataWarning
from bayesdens.model.parameters import check_keys
from bayesdens.regression.errors import FAMILIES
from bayesdens.regression.model import KernelRegression

type Priors = Mapping[str, Any] | str | None


def compare_errors(
    formula: str,
    data: Any,
    *,
    errors: Sequence[str] | None = None,
    degree: int = 0,
    scale: str = "constant",
    priors: Priors = None,
    method: str | None = None,
    **fit_options: Any,
) -> Comparison:
    """Fit a regression under each error family, and compare them by Bayes factor.

    Parameters
    ----------
    errors
        The families. By default all four, or with ``priors="paper"`` the paper's three.
    priors
        As for `KernelRegression`. Each family takes the entries that it has parameters for.
    method
        For the marginal likelihoods: "chib", "geweke" or "bridge".
    fit_options
        As for `KernelRegression.fit`.
    """
    variants = {name: (name, degree, scale) for name in _families(errors, priors)}
    return _compare(formula, data, variants, priors, method, fit_options)


def select_model(
    formula: str,
    data: Any,
    *,
    errors: Sequence[str] | None = None,
    degrees: Sequence[int] = (0, 1),
    scales: Sequence[str] = ("constant", "varying"),
    priors: Priors = None,
    method: str | None = None,
    **fit_options: Any,
) -> Comparison:
    """Compare every combination of degree, scale and error family. `.best` is the winning fit.

    The other parameters are those of `compare_errors`.
    """
    variants = {
        f"{name}, degree {degree}, {scale} scale": (name, degree, scale)
        for degree, scale, name in product(degrees, scales, _families(errors, priors))
    }
    return _compare(formula, data, variants, priors, method, fit_options)


def _families(errors: Sequence[str] | None, priors: Priors) -> Sequence[str]:
    if errors is None:
        return ["gaussian", "student", "kernel"] if isinstance(priors, str) else list(FAMILIES)
    return [errors] if isinstance(errors, str) else errors


def _compare(
    formula: str,
    data: Any,
    variants: Mapping[str, tuple[str, int, str]],
    priors: Priors,
    method: str | None,
    fit_options: dict[str, Any],
) -> Comparison:
    models = {name: KernelRegression(formula, *v, priors) for name, v in variants.items()}
    if priors and not isinstance(priors, str):
        _share_out(priors, list(models.values()), data)
    streams = np.random.default_rng(fit_options.pop("random_seed", None)).spawn(len(models))
    fits: dict[str, Any] = {}
    for (name, model), stream in zip(models.items(), streams, strict=True):
        with warnings.catch_warnings():
            if fits:  # the first fit has said what was done to the data
                warnings.simplefilter("ignore", DataWarning)
            fits[name] = model.fit(data, random_seed=stream, **fit_options)
        if fits[name].interrupted:
            break
    return bayes_factors(fits, method=method)


def _share_out(priors: Mapping[str, Any], models: list[KernelRegression], data: Any) -> None:
    """Leave each model the priors for its own parameters. A key that none of them has is refused."""
    parameters = [model.bind(data).parameters for model in models]
    check_keys(priors, [parameter for own in parameters for parameter in own])
    for model, own in zip(models, parameters, strict=True):
        keys = {key for parameter in own for key in parameter.keys()}  # noqa: SIM118
        model.priors = {key: prior for key, prior in priors.items() if key in keys}
