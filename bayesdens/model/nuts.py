"""The full PyMC model of a likelihood, and its draws by PyMC's NUTS."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm

from bayesdens.model.likelihood import Likelihood
from bayesdens.model.posterior import Posterior
from bayesdens.model.prior import flat_values, prior_model
from bayesdens.sample import Sample
from bayesdens.sampling.modes import Mode


def with_likelihood(model: pm.Model, likelihood: Likelihood) -> pm.Model:
    """Add the observations to a model of the priors, as one vector-valued variable."""
    from bayesdens.model.op import symbolic

    op, handle = symbolic(likelihood)

    def logp(_: Any, flat: Any, handle: Any, length: Any) -> Any:
        return op(flat, handle)[0]

    with model:
        pm.CustomDist(
            "y",
            flat_values(model, likelihood.parameters),
            handle,
            np.zeros(len(likelihood.observed)),  # only tells PyMC the length
            logp=logp,
            signature="(p),(),(n)->(n)",
            observed=likelihood.in_row_order(likelihood.observed),
        )
    model.generative = likelihood.generative  # read by `marginal_likelihood`
    return model


def sample_nuts(
    posterior: Posterior,
    modes: Sequence[Mode],
    draws: int | None,
    tune: int | None,
    chains: int,
    cores: int | None,
    rng: np.random.Generator,
    progressbar: bool,
) -> Sample:
    """Run NUTS from the heaviest mode, and return its draws on the posterior's own scale."""
    prior, likelihood = posterior.prior, posterior.likelihood
    sizes = [int(np.prod(shape)) for shape in prior.variables.values()]
    pieces = np.split(prior.to_pymc(modes[0].point), np.cumsum(sizes)[:-1])
    trace = pm.sample(
        draws or 1000,
        tune=500 if tune is None else tune,
        chains=chains,
        cores=cores,
        model=with_likelihood(prior_model(likelihood.parameters, posterior.priors), likelihood),
        initvals={
            name: piece.reshape(shape)
            for (name, shape), piece in zip(prior.variables.items(), pieces, strict=True)
        },
        init="adapt_diag",
        nuts_sampler="pymc",
        random_seed=rng,
        progressbar=progressbar,
        quiet=not progressbar,
        compute_convergence_checks=False,
        idata_kwargs={"include_transformed": True},
    )
    lp = trace["sample_stats"]["lp"].to_numpy()
    raw = [trace["posterior"][name].to_numpy().reshape(*lp.shape, -1) for name in prior.variables]
    return Sample(prior.from_pymc(np.concatenate(raw, axis=2)), lp + prior.log_jacobian)
