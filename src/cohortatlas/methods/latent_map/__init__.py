"""A two-dimensional map of patients, with their trajectories, similar patients and risks."""
