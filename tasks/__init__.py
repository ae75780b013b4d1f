"""Prefect tasks: the stages of the graph, and what a run leaves behind."""
