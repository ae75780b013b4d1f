"""Rows to a fitted model, and a fitted model to the forecast table."""
