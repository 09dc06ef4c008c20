"""Rewrites for CPUs, which change how a step is computed and never what it computes."""
