"""Time-series processes, and Liao and Stachurski's estimator of their stationary density."""
