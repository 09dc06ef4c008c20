"""Probes that take one network or all seeds, and look beyond the first layer."""
