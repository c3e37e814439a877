"""Fitting: latent spaces, their maps, and the choice of clusters. No test patient is seen."""
