"""Gaussian kernel sums: the one layer under every smoother, scale and kernel density.

    S[c, i] = sum_j exp(-|(t_i - x_j) / h|^2 / 2) * values[c, j]

Region by region the layer takes the cheaper of a grid and a pair loop that skips far boxes. It
then redoes, relative to its nearest neighbour, each row whose mass is too small for the error of
the method used. So every row is accurate relative to its own mass, however isolated it is.

Complex inputs carry a derivative in their imaginary parts (the complex-step convention). The
sums then carry their exact derivative in the same way, so any NumPy code around this layer can be
differentiated by running it on complex numbers.
"""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from bayesdens.arrays import Floats, Ints
from bayesdens.kernels.execute import finish, sum_grids, sum_pairs
from bayesdens.kernels.grid import BANDWIDTH, convolution_taps
from bayesdens.kernels.plan import GRID, plan
from bayesdens.kernels.simd import WIDE
from bayesdens.kernels.tree import Tree, build_tree


class Cloud:
    """Finite points `x` of shape (d, n), indexed for kernel sums.

    The index suits any bandwidth. If one is known, passing it as `resolution` builds it sooner.
    """

    def __init__(self, x: Any, resolution: float = 0.0) -> None:
        self.x = x
        self.tree = build_tree(x.real, float(resolution))

    @cached_property
    def rank(self) -> Ints:
        """Each point's place in the tree."""
        rank = np.empty_like(self.tree.order)
        rank[self.tree.order] = np.arange(len(rank))
        return rank

    def in_units_of(self, bandwidth: Floats) -> Tree:
        """The tree, scaled so that a pair's weight is 2^-(squared distance)."""
        points, order, start, stop, after, low, high = self.tree
        scale = BANDWIDTH / bandwidth
        return Tree(points * scale[:, None], order, start, stop, after, low * scale, high * scale)


def kernel_sums(
    sources: Cloud,
    values: Any,
    bandwidth: Any,
    targets: Cloud | None = None,
    own: Ints | None = None,
) -> tuple[Any, Floats]:
    """Sum `values` over the sources with Gaussian weights.

    Parameters
    ----------
    sources
        n points in d dimensions.
    values
        Shape (channels, n). Channel 0 is the mass: positive, and about 1 a point.
    bandwidth
        Shape (d,).
    targets
        m points. Without them, each source is a target that leaves itself out.
    own
        Shape (m,): a source that each target leaves out.

    Returns
    -------
    sums, log_unit
        Shapes (channels, m) and (m,). The true sums are ``sums * exp(log_unit)``.
    """
    if "c" in {a.dtype.kind for a in (values, bandwidth, sources.x, (targets or sources).x)}:
        return _with_derivative(sources, values, bandwidth, targets, own)
    mutual = targets is None
    source_tree = sources.in_units_of(bandwidth)
    target_tree = source_tree if targets is None else targets.in_units_of(bandwidth)
    n, m, channels = len(source_tree.order), len(target_tree.order), len(values)
    if own is not None:
        skip = sources.rank[own[target_tree.order]]
    else:
        skip = np.arange(n) if mutual else np.full(m, -1)
    ordered = np.zeros((channels, n + WIDE))
    ordered[:, :n] = values.take(source_tree.order, axis=1)
    sums, least = np.zeros((channels, m + WIDE)), np.empty(m)
    method, boxes, _ = plan(source_tree, target_tree, channels, mutual)
    problem = (source_tree, ordered, target_tree, skip)
    if method[0] != GRID:
        sum_pairs(*problem, mutual, method, sums, least)
    if method[0] == GRID or GRID in method:
        sum_grids(*problem, method, boxes, convolution_taps(len(bandwidth)), sums, least)
    return finish(*problem, sums, least)


def estimated_seconds(points: Cloud, bandwidth: Floats, channels: int) -> float:
    """About how long leave-one-out sums over these points take, found without doing them."""
    tree = points.in_units_of(bandwidth)
    return 1e-9 * plan(tree, tree, channels, True)[2]


def _with_derivative(
    sources: Cloud, values: Any, bandwidth: Any, targets: Cloud | None, own: Ints | None
) -> tuple[Any, Floats]:
    """With u = t / h and v = x / h, a weight w moves by -w * sum_k (u - v) * (u' - v').

    Multiplied out, each term is a factor of the target times a kernel sum of the sources.
    """
    u, v = ((cloud.x / bandwidth[:, None]) for cloud in (targets or sources, sources))
    moving = u.imag.any(axis=1) | v.imag.any(axis=1)
    u, v = u[moving], v[moving]
    factors = np.concatenate([np.ones((1, v.shape[1])), v.real, v.imag])
    own_motion = values.imag - values.real * (v.real * v.imag).sum(axis=0)
    stacked = np.concatenate([factors[:, None] * values.real, own_motion[None]])
    sums, log_unit = kernel_sums(
        _real(sources), np.concatenate(stacked), bandwidth.real, targets and _real(targets), own
    )
    sums = sums.reshape(len(stacked), len(values), -1)
    weights = np.concatenate([-(u.real * u.imag).sum(axis=0)[None], u.imag, u.real])
    return sums[0] + 1j * (sums[-1] + (weights[:, None] * sums[:-1]).sum(axis=0)), log_unit


def _real(cloud: Cloud) -> Cloud:
    twin = copy(cloud)
    twin.x = cloud.x.real
    return twin
