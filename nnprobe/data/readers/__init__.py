"""One reader for each file format. `nnprobe.data.sources` chooses among them."""
