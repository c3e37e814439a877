"""Running an analysis's steps and writing its results, alike for the DAG and for `fit`."""
