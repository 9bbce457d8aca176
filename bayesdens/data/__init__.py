"""From a user's file or frame to the arrays that a model needs."""

from bayesdens.data.columns import as_frame, find_column
from bayesdens.data.datasets import DATASETS, load_dataset
from bayesdens.data.design import Design, Regressor
from bayesdens.data.formula import Formula
from bayesdens.data.reader import read_table

__all__ = [
    "DATASETS",
    "Design",
    "Formula",
    "Regressor",
    "as_frame",
    "find_column",
    "load_dataset",
    "read_table",
]
