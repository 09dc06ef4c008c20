"""The figures of `nnprobe.probes.deeper`."""
