"""A PyMC model as functions of one flat vector, compiled once for each model."""

import math
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import join_nonshared_inputs
from pytensor.graph.replace import graph_replace

from bayesdens.arrays import Floats

type Shapes = dict[str, tuple[int, ...]]


class FlatModel:
    """The log posterior on the unconstrained scale, and the map from a trace to that scale.

    Attributes
    ----------
    shapes
        The shape of each free variable, and of its transformed value, by name.
    columns
        The part of the flat vector that belongs to each free variable, by name.
    """

    def __init__(self, model: pm.Model) -> None:
        self.shapes: Shapes = {
            name: tuple(map(int, shape)) for name, shape in model.eval_rv_shapes().items()
        }
        self._rvs = list(model.free_RVs)
        self._values = [model.rvs_to_values[rv] for rv in self._rvs]
        self._transforms = [model.rvs_to_transforms[rv] for rv in self._rvs]
        self._logp = model.logp(jacobian=True)
        ends = np.cumsum([math.prod(self.shapes[value.name]) for value in self._values])
        names = [rv.name for rv in self._rvs]
        self.columns = dict(zip(names, map(slice, [0, *ends], ends), strict=False))

    def log_density(self, points: Floats) -> Floats:
        """The log of likelihood times prior, Jacobian included, at points of shape (batch, k)."""
        logp = _each_row(self._compiled_logp, points)
        # An angle's density repeats along the whole line. Only one turn of it counts.
        for columns, transform in zip(self.columns.values(), self._transforms, strict=True):
            if getattr(transform, "name", None) == "circular":
                logp[(np.abs(points[:, columns]) > np.pi).any(axis=1)] = -np.inf
        return logp

    def unconstrain(self, draws: Floats) -> Floats:
        """Transform rows that hold the flattened free variables, in the model's order."""
        return _each_row(self._compiled_forward, draws) if any(self._transforms) else draws

    def terms(self, model: pm.Model, points: Floats) -> dict[str, Floats]:
        """Each variable's own share of `log_density`, by name, to explain a refusal."""
        variables = [*model.free_RVs, *model.observed_RVs, *model.potentials]
        terms = pt.stack([as_tensor(term).sum() for term in model.logp(variables, sum=False)])
        values = _each_row(self._compile(terms, self._values), points)
        return {variable.name: column for variable, column in zip(variables, values.T, strict=True)}

    @cached_property
    def _compiled_logp(self) -> Any:
        return self._compile(self._logp, self._values)

    @cached_property
    def _compiled_forward(self) -> Any:
        # A bound can depend on other variables, so all of them are inputs to every transform.
        forward = [
            rv if transform is None else transform.forward(rv, *rv.owner.inputs)
            for rv, transform in zip(self._rvs, self._transforms, strict=True)
        ]
        inputs = [rv.type(name=rv.name) for rv in self._rvs]
        joined = pt.concatenate([as_tensor(each).ravel() for each in forward])
        replacements = dict(zip(self._rvs, inputs, strict=True))
        return self._compile(graph_replace(joined, replacements, strict=False), inputs)

    def _compile(self, output: Any, inputs: list[Any]) -> Any:
        point = {each.name: np.empty(self.shapes[each.name]) for each in inputs}
        (output,), vector = join_nonshared_inputs(point, [output], inputs)
        # Outside any model, so that a parameter out of bounds always has zero density.
        with pm.Model(model=None):
            return pm.compile([vector], output, trust_input=True, on_unused_input="ignore")


_COMPILED: WeakKeyDictionary[pm.Model, tuple[Any, FlatModel]] = WeakKeyDictionary()


def flatten(model: pm.Model) -> FlatModel:
    """The flat form of a model, made again only if its variables or their sizes have changed."""
    state = (
        [*model.basic_RVs, *model.potentials, *model.value_vars],
        [np.shape(data.get_value(borrow=True)) for data in model.data_vars],
        [
            length.get_value()
            for length in model.dim_lengths.values()
            if hasattr(length, "get_value")
        ],
    )
    if model not in _COMPILED or _COMPILED[model][0] != state:
        _COMPILED[model] = state, FlatModel(model)
    return _COMPILED[model][1]


def _each_row(function: Any, rows: Floats) -> Floats:
    """Loop in Python: batching the graph saves 4 µs a row but takes seconds longer to compile."""
    rows = np.ascontiguousarray(rows, dtype=function.maker.fgraph.inputs[0].dtype)
    with np.errstate(all="ignore"):
        return np.array([function(row) for row in rows], dtype=float)


def as_tensor(variable: Any) -> Any:
    """A plain tensor, also for a variable from `pymc.dims`."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)
