"""The figures of the probes of sequences."""
