"""The cohort that every method shares: its columns, codes, flags, features and splits."""
