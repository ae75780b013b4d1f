"""Bars to causal rows: features, volatility inputs, components and targets."""
