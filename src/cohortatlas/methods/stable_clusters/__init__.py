"""Clusters that reproduce across training folds, or the answer that there are none."""
