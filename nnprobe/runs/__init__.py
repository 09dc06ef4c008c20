"""A run's folder: loading it, its checkpoints, and how it differs from what is asked for."""
