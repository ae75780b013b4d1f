"""One frozen model for the config file, the Prefect run form and the MLflow parameters."""
