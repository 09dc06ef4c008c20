"""From the arguments of `train` to typed configurations."""
