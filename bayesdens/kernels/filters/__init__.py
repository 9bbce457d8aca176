"""Compiled filters and simulators for time series. A NaN in a series is a gap."""
