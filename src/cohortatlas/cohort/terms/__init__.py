"""Titles, groups and ready definitions of codes."""
