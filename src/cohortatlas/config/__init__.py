"""A whole config file: parsed, and checked against its data before any work starts."""
