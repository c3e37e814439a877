"""A starter config, guessed from the files of a user."""
