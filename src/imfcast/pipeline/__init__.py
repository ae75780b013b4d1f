"""Prepare, fit and predict, put together: what to run, and running it in this process."""
