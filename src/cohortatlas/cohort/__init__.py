"""From files to the cohort that every method shares."""
