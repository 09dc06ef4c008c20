"""Probes that compare the seeds of a sweep."""
