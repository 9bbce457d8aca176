"""A process at one value of its parameters: how to filter it, simulate it and smooth it."""
