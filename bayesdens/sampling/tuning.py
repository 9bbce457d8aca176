"""Adapt the independence proposal by importance sampling, before any draw is recorded."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from bayesdens.arrays import Floats
from bayesdens.sample import LogDensity, Proposal
from bayesdens.sampling.fitting import around_modes, effective_size, refit
from bayesdens.sampling.modes import Mode
from bayesdens.sampling.proposal import log_sum

GOOD_EFFICIENCY, FAIR_EFFICIENCY = 0.65, 0.45
"""Effective draws per proposal at which tuning stops: at first, and when its budget runs out."""


class Tuner:
    """Rounds of importance sampling, each from a proposal fitted to all the rounds before it.

    Every point is weighted against the average of all the proposals used (Cornuet et al. 2012),
    so that no evaluation is wasted and no early weight is extreme.
    """

    def __init__(
        self, log_density: LogDensity, modes: Sequence[Mode], rng: np.random.Generator
    ) -> None:
        self.log_density, self.modes, self.rng = log_density, modes, rng
        self.proposal = self._first = around_modes(modes)
        self.k = len(modes[0].point)
        self.points, self.logp = np.empty((0, self.k)), np.empty(0)
        self._rounds: list[tuple[Proposal, int]] = []
        self._log_drawn = np.empty(0)  # log of the density of all points drawn, times their number

    def run(self, evaluations: int | None = None) -> None:
        """Tune for that many evaluations, or else until the proposal is good enough."""
        budget = 500 * self.k + 60 * self.k**2 if evaluations is None else evaluations
        size, spent = 100 + 30 * self.k, 0
        while spent < budget:
            # Evenly spread points pin down the posterior's shape with fewer evaluations.
            uniform = qmc.Sobol(self.k + 2, rng=self.rng).random_base2(size.bit_length())
            points = self.proposal.from_uniform(uniform[: min(size, budget - spent)])
            efficiency = self.absorb(points, self.log_density(points))
            spent, size = spent + len(points), int(1.4 * size)
            enough = np.interp(spent, [0, budget], [GOOD_EFFICIENCY, FAIR_EFFICIENCY])
            if evaluations is None and efficiency > enough:
                break

    def absorb(self, points: Floats, logp: Floats) -> float:
        """Learn from draws of the present proposal, and return how efficient it was."""
        if not np.isfinite(logp).any():
            return 0.0
        logq = self.proposal.logpdf(points)
        self._rounds.append((self.proposal, len(points)))
        before = self._log_drawn
        if len(before):
            before = np.logaddexp(before, np.log(len(points)) + self.proposal.logpdf(self.points))
        new = log_sum(np.array([np.log(size) + q.logpdf(points) for q, size in self._rounds]))
        self._log_drawn = np.append(before, new)
        self.points, self.logp = np.vstack([self.points, points]), np.append(self.logp, logp)
        self.proposal = refit(self._first, self.points, self.logp - self._log_drawn, self.rng)
        return effective_size(logp - logq) / len(points)

    def starts(self, chains: int) -> tuple[Floats, Floats]:
        """Points resampled by weight, which need no burn-in, and the log density at each."""
        if not len(self.logp):
            return np.tile(self.modes[0].point, (chains, 1)), np.full(chains, self.modes[0].logp)
        chosen = self.rng.choice(len(self.logp), chains, p=softmax(self.logp - self._log_drawn))
        return self.points[chosen], self.logp[chosen]
