"""Read a table from a file."""

from os import PathLike
from pathlib import Path

import pandas as pd


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a local CSV file."""
    with Path(path).open("rb") as source:
        return pd.read_csv(source, skip_blank_lines=False)
