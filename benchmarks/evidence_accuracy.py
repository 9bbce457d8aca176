"""The accuracy figures of docs/bayes-factors.md.

python -m benchmarks.evidence_accuracy --data DIR
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import bayesdens as bd
from bayesdens.evidence import estimate
from benchmarks import evidence_models as known
from benchmarks import evidence_targets as targets

METHODS = ("bridge", "chib", "geweke")
REPEATS = 200


def known_values(folder):
    """One NUTS run of each model: the error of each method, and its standard error."""
    problems = {name: make() for name, make in known.CONJUGATE.items()}
    problems["hierarchical"] = known.hierarchical()
    if folder:
        pine, nodal = (pd.read_csv(folder / f"{name}.csv") for name in ("radiata_pine", "nodal"))
        problems |= {f"radiata {x}": known.radiata(pine, x) for x in known.RADIATA}
        problems |= {f"nodal {' '.join(x)}": known.nodal(nodal, x) for x in known.NODAL}
    for name, problem in problems.items():
        trace = known.nuts_sampler(problem.model)(0)
        results = [bd.marginal_likelihood(trace, problem.model, m, random_seed=1) for m in METHODS]
        cells = (f"{r.log_value - problem.truth:+.4f} ± {r.std_error:.4f}" for r in results)
        print(f"{name:34}", *cells, results[0].verdict, sep="   ", flush=True)


def report_coverage(name, runs, truth):
    """Each run is a function from a method's name to a marginal likelihood."""
    results = np.array([[run(method) for method in METHODS] for run in runs])
    field = np.vectorize(getattr)
    errors = field(results, "log_value") - truth
    covered = np.mean(np.abs(errors) < 2 * field(results, "std_error"), axis=0)
    cells = map("{:.1%} (error {:.4f})".format, covered, np.sqrt(np.mean(errors**2, axis=0)))
    flagged = 1 - field(results, "reliable")[:, 0].mean()
    print(f"{name:34}", *cells, f"flagged {flagged:.1%}", sep="   ", flush=True)


def coverage_on_densities():
    for name, (target, _) in targets.TARGETS.items():
        for tailored in (False, True):
            label = f"{name}, {'candidates' if tailored else 'draws alone'}"
            report_samples(label, target, targets.repeated_samples(name, tailored, REPEATS))
    target, _ = targets.TARGETS["heavy-tailed"]
    light = targets.Mixture([targets.student([0] * 4, df=8)])
    samples = targets.tailored_samples(target, light, np.random.default_rng(1), REPEATS)
    report_samples("heavy-tailed, too light a proposal", target, samples)


def report_samples(label, target, samples):
    density = targets.log_density(target)
    runs = (partial(estimate, each, density, random_seed=i) for i, each in enumerate(samples))
    report_coverage(label, runs, targets.LOG_INTEGRAL)


def coverage_with_nuts():
    problem = known.simplex()
    sample = known.nuts_sampler(problem.model)
    runs = (
        partial(bd.marginal_likelihood, sample(seed), problem.model, random_seed=seed)
        for seed in range(REPEATS)
    )
    report_coverage("Dirichlet-multinomial, NUTS", runs, problem.truth)


def coverage_of_a_regression():
    rng = np.random.default_rng(1)
    x = rng.uniform(size=100)
    data = pd.DataFrame({"x": x, "y": np.sin(6 * x) + 0.3 * rng.standard_t(4, 100)})
    model = bd.KernelRegression("y ~ x", errors="kernel")
    fits = [model.fit(data, random_seed=i, cores=1, progressbar=False) for i in range(REPEATS)]
    points, log_cell = targets.quadrature_grid(fits[0].sample, nodes=300, reach=20)
    truth = logsumexp(fits[0].posterior(points)) + log_cell
    report_coverage("kernel regression", (fit.marginal_likelihood for fit in fits), truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with radiata_pine.csv and nodal.csv")
    args = parser.parse_args()
    print("Error ± standard error:", *METHODS)
    known_values(args.data)
    print(f"\nCoverage of ±2 standard errors in {REPEATS} runs:", *METHODS)
    coverage_on_densities()
    coverage_with_nuts()
    coverage_of_a_regression()


if __name__ == "__main__":
    main()
