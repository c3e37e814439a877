"""Fitting: the sample, the search for groups, their trees, and one combined risk."""
