"""The HTML pages over all analyses."""
