"""Where networks train: cores, devices and processes."""
