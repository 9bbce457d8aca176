"""What a model is made of: parameters with priors, a likelihood, and their posterior."""

from bayesdens.model.likelihood import Likelihood
from bayesdens.model.parameters import Deferred, Parameter, from_data
from bayesdens.model.posterior import Posterior
from bayesdens.model.prior import Values

__all__ = ["Deferred", "Likelihood", "Parameter", "Posterior", "Values", "from_data"]
