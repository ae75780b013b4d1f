"""What a fitted model forecasts: quantiles, scores to rank by, paths, and the forecast table."""
