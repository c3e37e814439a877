"""Seeded cohorts with known answers, shaped by the five papers' published figures."""
