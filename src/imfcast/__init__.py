"""Daily forecasts by PCA, ICEEMDAN and one LSTM per component."""
