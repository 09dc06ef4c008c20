"""Probes of networks that read sequences, for one network or for every seed."""
