"""Trading a ranking: the rules of the exchange, the daily simulation, and what it earned."""
