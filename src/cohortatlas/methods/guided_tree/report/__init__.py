"""Testing a finished tree, and its tables, sentences and figures."""
