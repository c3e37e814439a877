"""Where is this patient, where heading, and who was similar? After Hernandez et al. 2023."""
