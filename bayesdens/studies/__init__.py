"""Experiments on models: simulation studies and backtests."""
