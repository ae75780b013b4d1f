"""Empirical mode decompositions, of one series and of a trailing window for every day."""
