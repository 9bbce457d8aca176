"""The error families. Each is one file with one subclass of `Errors`."""

from bayesdens.regression.errors.base import Errors, Residuals
from bayesdens.regression.errors.gaussian import Gaussian
from bayesdens.regression.errors.kernel import Kernel
from bayesdens.regression.errors.robust import RobustKernel
from bayesdens.regression.errors.student import Student

FAMILIES: dict[str, Errors] = {
    family.name: family for family in (Gaussian(), Student(), Kernel(), RobustKernel())
}
ALIASES = {"mixture": "kernel"}

__all__ = ["ALIASES", "FAMILIES", "Errors", "Residuals"]
