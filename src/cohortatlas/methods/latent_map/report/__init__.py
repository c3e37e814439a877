"""Scores on test patients, and the method's own words, tables and figures."""
