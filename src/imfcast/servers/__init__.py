"""The Prefect and MLflow servers: finding the user's own, or starting and guarding the workspace's."""
