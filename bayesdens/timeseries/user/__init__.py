"""The machinery behind `StateModel`: a user's PyMC distributions, compiled into laws."""
