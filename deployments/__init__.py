"""Schedules, deployments and the servers that run them."""
