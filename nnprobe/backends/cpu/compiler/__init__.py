"""A small compiler from a traced step to machine code, which leaves to XLA what it does not know.

XLA runs a small network's step as about a hundred kernels, and repacks both operands of each
product. Here the step is one function, whose loops are written for its exact shapes.
"""
