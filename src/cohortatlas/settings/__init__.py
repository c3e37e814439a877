"""The typed settings that cohorts and analyses of every method are built from."""
