"""The kernel form with a heavy-tailed share `w`:

    f(e) = (1 - w) * kernel form + w * Student t(3), matched to the residuals' quartiles

The plain kernel form must widen `b` until it reaches its most isolated residual. Here the t takes
such rows, and `b` is left to fit the bulk.
"""

from typing import Any

import numpy as np
import pymc as pm
from scipy.special import stdtrit

from bayesdens.arrays import Floats
from bayesdens.density import Average, Density, Scaled, StudentT
from bayesdens.density.laws import student_logpdf
from bayesdens.model import Deferred, Parameter
from bayesdens.regression.errors.base import Residuals, log_add
from bayesdens.regression.errors.kernel import Kernel
from bayesdens.regression.pilot import Pilot

NU = 3.0


class RobustKernel(Kernel):
    name = "robust-kernel"

    def parameters(self, pilot: Pilot, floor: float) -> tuple[Parameter, ...]:
        share = Parameter("w", Deferred(lambda: pm.Beta.dist(1.0, 4.0)), bounds=(0, 1))
        return *super().parameters(pilot, floor), share

    def start(self, pilot: Pilot) -> dict[str, float]:
        return {**super().start(pilot), "w": 0.1}

    def logpdf(self, residuals: Residuals, **values: Any) -> Any:
        centre, scale = _matched(residuals.values[:, None], values["b"])
        heavy = student_logpdf((residuals.points - centre) / scale, NU)
        w, bulk = values["w"], super().logpdf(residuals, **values)
        return log_add(np.log1p(-w) + bulk, np.log(w / scale) + heavy)

    def density(self, residuals: Floats, weights: Floats | None, **values: float) -> Density:
        centre, scale = _matched(residuals, values["b"])
        heavy = Scaled(StudentT(NU), centre.item(), scale.item())
        bulk = super().density(residuals, weights, **values)
        return Average([bulk, heavy], [1 - values["w"], values["w"]])


def _matched(residuals: Any, b: Any) -> tuple[Any, Any]:
    """The t's centre and scale, along the last axis. The scale is no less than `b`.

    Each quartile is the mean of the tenth of the residuals around it, which keeps the likelihood
    smooth in h.
    """
    ordered, n = np.sort(residuals, axis=-1), residuals.shape[-1]

    def around(percent: int) -> Any:
        first, last = (percent - 5) * n // 100, n - (95 - percent) * n // 100
        return ordered[..., first:last].mean(axis=-1, keepdims=True)

    return around(50), np.maximum((around(75) - around(25)) / (2 * stdtrit(NU, 0.75)), b)
