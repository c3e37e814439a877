"""Statistics and numerical helpers that know nothing of cohorts or methods."""
