"""Probes of one network."""
