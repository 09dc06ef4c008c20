"""A run's folder: saving it, loading it, and reading the older formats."""
