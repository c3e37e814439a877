"""Reporting: scores on held-out patients, tables, sentences and figures."""
