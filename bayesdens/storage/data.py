"""The data as the model read them: the formula's terms in the fitted rows, and nothing else."""

from typing import Any

import numpy as np
from xarray import Dataset

from bayesdens.data import Design, Regressor
from bayesdens.timeseries.series import Series


def describe_data(data: Any) -> tuple[dict[str, Any], Dataset]:
    """The names, labels and notes, and the numbers."""
    if isinstance(data, Design):
        regressors = [
            {"name": r.name, "kind": r.kind, "levels": list(r.levels), "is_date": r.is_date}
            for r in data.regressors
        ]
        names = {"response": data.response, "regressors": regressors, "rows": data.rows}
        arrays = {"x": (("row", "term"), data.x), "position": ("row", data.positions)}
    elif isinstance(data, Series):
        names = {"response": data.name, "factors": list(data.factors), "rows": data.index}
        arrays = {"x": (("row", "term"), data.x.T)} if data.factors else {}
    else:
        raise ValueError(f"A saved fit cannot describe data of type {type(data).__name__}.")
    return {**names, "notes": list(data.notes)}, Dataset({"y": ("row", data.y), **arrays})


def build_data(description: dict[str, Any], arrays: Any, model: Any) -> Design | Series:
    """Undo `describe_data`."""
    name, rows, notes = description["response"], description["rows"], tuple(description["notes"])
    y = arrays["y"].to_numpy()
    x = arrays["x"].to_numpy() if "x" in arrays else np.empty((len(y), 0))
    if "factors" in description:
        return Series(y, name, rows, x.T.copy(), tuple(description["factors"]), notes)
    regressors = tuple(
        Regressor(r["name"], r["kind"], tuple(r["levels"]), r["is_date"])
        for r in description["regressors"]
    )
    terms = tuple(model.formula.term(regressor.name) for regressor in regressors)
    return Design(name, y, regressors, x, rows, arrays["position"].to_numpy(), notes, terms)
