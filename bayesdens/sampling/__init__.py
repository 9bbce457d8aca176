"""Metropolis samplers for posteriors with few parameters and a dear likelihood."""
