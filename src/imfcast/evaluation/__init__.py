"""Walk-forward splits, scores and significance tests."""
