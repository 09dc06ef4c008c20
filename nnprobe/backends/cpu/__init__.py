"""The backend for CPUs, which changes how a step is computed and never what it computes."""
