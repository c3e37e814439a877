"""Subtypes from diagnosis and drug codes, after Chushig-Muzo et al. (2022)."""
