"""The mathematics of training one network, as pure functions."""
