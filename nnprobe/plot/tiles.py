"""Until the report reads it from the probes."""

from nnprobe.probes.images import image_shape as image_shape
