"""Screening the features, and growing a tree from decisions and the guide's proposals."""
