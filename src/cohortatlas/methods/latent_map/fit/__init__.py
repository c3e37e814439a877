"""Fitting on training patients, and choosing on validation patients."""
