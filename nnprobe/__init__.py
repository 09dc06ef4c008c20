"""Train hundreds of small networks at once, and see what holds across seeds.

The public names are listed in ``__init__.pyi`` and imported on first use, so that
``nnprobe --help`` does not wait for JAX, and training does not load Matplotlib.

The examples in docstrings assume these names::

    import nnprobe as nnp, numpy as np, optax

    data = nnp.load_dataset("mnist-5k")
    models = nnp.grid(nnp.MLP, width=[8, 16])
    sweep = nnp.train(data, models, seeds=4, epochs=3, snapshots=[0, 10])
    seeds = sweep.select(width=16)
    net = seeds.best()

    repeats = nnp.load_dataset("repeated-tokens", size=100, context=8)
    transformers = nnp.train(repeats, nnp.Transformer(8, heads=2), seeds=2, steps=1)
    transformer, tokens = transformers.best(), repeats.test.x
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
