"""Adding to a saved run: its checkpoints, and how it differs from what is asked for."""
