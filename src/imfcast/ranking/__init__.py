"""The models that rank a market: networks on a ranking loss, boosted trees, and the rules that take no model."""
