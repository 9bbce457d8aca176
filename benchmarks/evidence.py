"""Error and speed of `marginal_likelihood` beside R's bridgesampling and `pm.sample_smc`.

    python -m benchmarks.evidence --data DIR

R gets the same NUTS draws. Times are median CPU seconds, once compiled. "error at 1 s" is the
root mean squared error times the square root of the time, sampling included: lower is better.
"""

import argparse
import io
import shutil
import subprocess
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import pymc as pm

import bayesdens as bd
from benchmarks import evidence_models as known


def problems(folder):
    """Each problem, with its outcome and design as one matrix for R."""
    if folder:
        pine, nodal = (pd.read_csv(folder / f"{name}.csv") for name in ("radiata_pine", "nodal"))
        columns = [pine["y"], np.ones(len(pine)), pine["x"] - pine["x"].mean()]
        yield "radiata", known.radiata(pine, "x"), np.column_stack(columns)
        covariates = max(known.NODAL, key=len)
        design, y = known.nodal_design(nodal, covariates)
        yield "nodal", known.nodal(nodal, covariates), np.column_stack([y, design])
    yield "hierarchical", known.hierarchical(), known.hierarchical_data()


def timed(function, *args, **kwargs):
    began = process_time()
    return function(*args, **kwargs), process_time() - began


def run_ours(problem, traces):
    _, first = timed(bd.marginal_likelihood, traces[0], problem.model)
    print(f"first call, with compilation: {first:.1f} s")
    runs = [
        timed(bd.marginal_likelihood, trace, problem.model, random_seed=seed)
        for seed, trace in enumerate(traces)
    ]
    return [("bayesdens", result.log_value, seconds) for result, seconds in runs]


def run_r(name, problem, data, traces):
    if not shutil.which("Rscript"):
        print("Rscript is not on PATH, so bridgesampling is skipped.")
        return []
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data.csv"), data, delimiter=",")
        for i, trace in enumerate(traces):
            draws = [trace["posterior"][rv.name].to_numpy() for rv in problem.model.free_RVs]
            flat = np.hstack([each.reshape(np.prod(each.shape[:2]), -1) for each in draws])
            np.savetxt(Path(folder, f"draws{i}.csv"), flat, delimiter=",")
        command = ["Rscript", Path(__file__).with_suffix(".R"), name, folder]
        output = subprocess.check_output(command, text=True)
    return [(f"R {method}", *rest) for method, *rest in pd.read_csv(io.StringIO(output)).to_numpy()]


def run_smc(problem, runs):
    """Each chain is an independent estimate. Compiling is timed apart and taken off."""
    options = {"model": problem.model, "cores": 1, "progressbar": False, "random_seed": 1}
    options["compute_convergence_checks"] = False
    pm.sample_smc(200, chains=1, **options)
    _, one = timed(pm.sample_smc, chains=1, **options)
    trace, many = timed(pm.sample_smc, chains=runs, **options)
    stages = trace["sample_stats"]["log_marginal_likelihood"].to_numpy().reshape(runs, -1)
    return [("pm.sample_smc", np.hstack(chain)[-1], (many - one) / (runs - 1)) for chain in stages]


def summarise(rows, truth, sampling_seconds):
    runs = pd.DataFrame(rows, columns=["tool", "value", "seconds"]).groupby("tool", sort=False)
    error = runs["value"].agg(lambda values: np.sqrt(np.mean((values - truth) ** 2)))
    table = pd.DataFrame({"error": error, "seconds": runs["seconds"].median()})
    table["time over ours"] = table["seconds"] / table.loc["bayesdens", "seconds"]
    whole = table["seconds"] + sampling_seconds * (table.index != "pm.sample_smc")
    return table.assign(**{"error at 1 s": error * np.sqrt(whole)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with radiata_pine.csv and nodal.csv")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--smc-runs", type=int, default=6, help="at least 2")
    args = parser.parse_args()
    for name, problem, data in problems(args.data):
        sample = known.nuts_sampler(problem.model)
        traces, seconds = zip(*(timed(sample, seed) for seed in range(args.repeats)), strict=True)
        print(f"\n{name}: NUTS takes {np.median(seconds):.2f} s")
        rows = run_ours(problem, traces) + run_r(name, problem, data, traces)
        rows += run_smc(problem, args.smc_runs)
        print(summarise(rows, problem.truth, np.median(seconds)).round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
