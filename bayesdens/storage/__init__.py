"""Fits and comparisons as netCDF files. docs/saving.md defines the format."""

from bayesdens.storage.file import load, save, to_bytes

__all__ = ["load", "save", "to_bytes"]
