"""The map page of latent_map, code_clusters and stable_clusters."""
