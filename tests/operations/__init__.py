"""Tests of the daily operation, and what they share."""
