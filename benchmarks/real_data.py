"""Convergence and calibration of the defaults on real data.

python -m benchmarks.real_data --data DIR
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import bayesdens as bd

PROBLEMS = {
    "aord_returns": "aord ~ ftse + sp500",
    "np_wage1": "lwage ~ educ + exper + tenure + numdep + northcen",
    "np_cps71": "logwage ~ age",
    "lidar": "logratio ~ range",
    "mcycle": "accel ~ times",
    "np_oecdpanel": "growth ~ initgdp + popgro + inv + humancap",
}
ROUNDED = {"np_cps71": 0, "lidar": 1, "mcycle": -1}


def convergence(data, formula):
    """Over every family and two seeds: the worst SIF, and the seeds' gap in standard errors."""
    one, two = (bd.compare_errors(formula, data, random_seed=s, progressbar=False) for s in (1, 2))
    fits = [*one.fits.values(), *two.fits.values()]
    gap = one.table["log_marginal_likelihood"] - two.table["log_marginal_likelihood"]
    error = (one.table["std_error"] ** 2 + two.table["std_error"] ** 2) ** 0.5
    return {
        "converged": f"{sum(fit.converged for fit in fits)} of {len(fits)}",
        "worst SIF": round(float(max(fit.summary()["sif"].max() for fit in fits)), 1),
        "gap": round(float(np.abs(gap / error).max()), 1),
    }


def thirds(data, formula):
    """The share of held-out rows inside 90% intervals, in each third of x, over five folds."""
    response, regressor = formula.split(" ~ ")
    inside, chosen = np.empty(len(data), bool), set()
    for train, test in KFold(5, shuffle=True, random_state=0).split(data):
        best = bd.select_model(formula, data.iloc[train], random_seed=0, progressbar=False).best
        inside[test] = abs(best.predictive(data.iloc[test]).cdf(data[response][test]) - 0.5) < 0.45
        chosen.add(best.model.scale)
    return chosen, pd.Series(inside).groupby(pd.qcut(data[regressor], 3)).mean().round(2).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    folder = parser.parse_args().data
    warnings.simplefilter("ignore", bd.ExtrapolationWarning)
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in PROBLEMS}
    for name, formula in PROBLEMS.items():
        print(name, convergence(tables[name], formula), flush=True)
        if name in ROUNDED:
            rounded = tables[name].round({formula.split()[0]: ROUNDED[name]})
            print(name, "rounded", convergence(rounded, formula), flush=True)
    for name in ("mcycle", "lidar"):
        print(name, *thirds(tables[name], PROBLEMS[name]), flush=True)
