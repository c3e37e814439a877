"""Classification trees that a clinician steers, by reading discriminant axes at each node."""
