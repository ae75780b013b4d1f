"""Prefect tasks: thin wrappers that give each stage of the library a record of its own."""
