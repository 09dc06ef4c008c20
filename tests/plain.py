"""A plain Flax and Optax loop, and small data and modules to try it on."""

import inspect
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import nnprobe as nnp


def blobs(examples=100, features=6, classes=3, test=37, seed=0):
    """Gaussian clusters, with a test split that no batch size divides."""
    rng = np.random.default_rng(seed)
    y = np.arange(examples + test) % classes
    x = (rng.normal(size=(classes, features))[y] + rng.normal(size=(len(y), features))) / 2
    return nnp.Dataset.from_arrays(x[:examples], y[:examples], test=(x[examples:], y[examples:]))


def noise_images(examples, shape, classes=3):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (examples, *shape), np.uint8)
    y = np.arange(examples) % classes
    return nnp.Dataset.from_arrays(x, y, test=(x[:9], y[:9]), split_copies=True)


def cross_entropy(logits, y):
    return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()


def plain_loop(
    model, optimizer, x, y, *, seed, batch_size, epochs=None, steps=None, loss=cross_entropy,
    order_seed=None, augment=None, params=None, mask=None, keep=None,
):  # fmt: skip
    """The weights after training one network on scaled inputs, as a tutorial would.

    ``keep`` is called after each step with the weights and the optimizer's state.
    """
    order_seed = seed if order_seed is None else order_seed
    params = params or model.init(jax.random.key(seed), x[:1])["params"]
    mask = mask or jax.tree.map(np.ones_like, params)
    params = jax.tree.map(np.multiply, params, mask)
    state = optimizer.init(params)

    def objective(params, x, y):
        logits, sown = model.apply({"params": params}, x, mutable="losses")
        extra = {"params": params} if "params" in inspect.signature(loss).parameters else {}
        return loss(logits, y, **extra) + sum(jax.tree.leaves(sown))

    @jax.jit
    def step(params, state, x, y, number):
        if augment:
            x = augment(
                jax.random.fold_in(jax.random.fold_in(jax.random.key(order_seed), 2), number), x
            )
        grads = jax.tree.map(jnp.multiply, jax.grad(objective)(params, x, y), mask)
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, jax.tree.map(jnp.multiply, updates, mask)), state

    for number, rows in enumerate(batches(order_seed, len(x), batch_size, epochs, steps)):
        params, state = step(params, state, x[rows], y[rows], number)
        if keep:
            keep(params, state)
    return params


def batches(seed, examples, batch_size, epochs=None, steps=None):
    orders = (np.asarray(_order(seed, epoch, examples)) for epoch in range(epochs or steps))
    if batch_size >= examples:
        orders = [np.arange(examples)] * (epochs or steps)
    every = (
        o[start : start + batch_size] for o in orders for start in range(0, examples, batch_size)
    )
    return itertools.islice(every, steps)


_order = jax.jit(nnp.functional.order, static_argnums=2)


def train(*args, **kwargs):
    """`nnp.train` with few seeds and epochs, and no progress bar."""
    length = {} if "steps" in kwargs else {"epochs": 2}
    return nnp.train(*args, **{"seeds": 2, "progress": False, **length, **kwargs})


def assert_close(a, b, tolerance=1e-5):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=0, atol=tolerance), a, b)


def assert_identical(a, b):
    jax.tree.map(np.testing.assert_array_equal, a, b)


class Regularised(nn.Module):
    """A user's module with batch statistics and dropout."""

    outputs: int
    rate: float = 0.3
    activation: str = "relu"

    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.5)(nn.Dense(5)(x))
        x = nn.Dropout(self.rate, deterministic=not train)(getattr(nn, self.activation)(x))
        return nn.Dense(self.outputs)(x)
