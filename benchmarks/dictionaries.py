"""Eight top-k sparse autoencoders of one hidden layer: `nnp.dictionary` beside PyTorch.

    python benchmarks/dictionaries.py mnist

All train the same model from the same kind of start, with the same batches, steps and optimizer.
nnprobe's time is that of the whole call in a fresh process: reading the site, compiling, training,
and all its measures. PyTorch's is that of training alone, with fused Adam and a process on each
core. Its plain autoencoder multiplies by the whole decoder. Its sparse one touches only the chosen
rows, as nnprobe's does.
"""

import argparse
import functools
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

import nnprobe as nnp

SITE, BATCH_SIZE, LEARNING_RATE = "Dense_1/input", 256, 0.003


def prepare(options: Any, folder: Path) -> None:
    """Save a trained network, and its site's values as `dictionary` standardises them."""
    data = nnp.load_dataset(options.data)
    sweep = nnp.train(data, nnp.MLP(options.width), seeds=1, epochs=2, out=folder / "run")
    rows = nnp.activations(sweep.best(), data.train.x, site=SITE)
    rows = np.random.default_rng(0).permutation(rows - rows.mean(0))
    np.save(folder / "rows.npy", rows / rows.std())


def with_nnprobe(options: Any, folder: Path, seeds: list[int]) -> tuple[float, float, list[float]]:
    """The seconds, the CPU seconds, and each dictionary's explained variance on held-out rows."""
    net, x = nnp.load(folder / "run").best(), nnp.load_dataset(options.data).train.x
    sizes = {"size": options.size, "k": options.k, "steps": options.steps, "seeds": seeds}
    start, cpu = time.perf_counter(), time.process_time()
    found = nnp.dictionary(net, x, site=SITE, learning_rate=LEARNING_RATE, progress=False, **sizes)
    return time.perf_counter() - start, time.process_time() - cpu, list(found.explained)


def with_torch(
    options: Any, folder: Path, seeds: list[int], *, sparse: bool
) -> tuple[float, float, list[float]]:
    """The same for some of the seeds, in turn on one core."""
    import torch
    from torch.nn import functional

    class Autoencoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            start = torch.randn(options.size, options.width) / 100
            self.directions = torch.nn.Parameter(start)
            self.encoder = torch.nn.Parameter(functional.normalize(start))
            self.bias = torch.nn.Parameter(torch.zeros(options.size))
            self.centre = torch.nn.Parameter(torch.zeros(options.width))

        def forward(self, x: Any) -> Any:
            directions = functional.normalize(self.directions)
            with torch.set_grad_enabled(torch.is_grad_enabled() and not sparse):
                sums = functional.linear(x, self.encoder, self.bias)
                values, chosen = sums.topk(options.k, sorted=False)
            if not sparse:
                codes = torch.zeros_like(sums).scatter_(1, chosen, values.relu())
                return codes @ directions + self.centre
            values = (functional.embedding(chosen, self.encoder) @ x[..., None])[..., 0]
            weights = {"per_sample_weights": (values + self.bias[chosen]).relu(), "mode": "sum"}
            return functional.embedding_bag(chosen, directions, **weights) + self.centre

    torch.set_num_threads(1)
    rows = torch.tensor(np.load(folder / "rows.npy"))
    held, fitted = rows.tensor_split([len(rows) // 4])
    torch.optim.Adam(Autoencoder().parameters())  # Its first use imports much.
    start, cpu, models = time.perf_counter(), time.process_time(), []
    for seed in seeds:
        torch.manual_seed(seed)
        models.append(model := Autoencoder())
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)
        for _ in range(options.steps):
            x = fitted[torch.randint(len(fitted), (BATCH_SIZE,))]
            optimizer.zero_grad()
            (functional.mse_loss(model(x), x) * options.width / 2).backward()
            optimizer.step()
            schedule.step()
    seconds = time.perf_counter() - start, time.process_time() - cpu
    with torch.no_grad():
        errors = [float(functional.mse_loss(m(held), held) / held.var(0).mean()) for m in models]
    return *seconds, [1 - error for error in errors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", default="mnist", help="a data set's name or path")
    for name, default in {"seeds": 8, "width": 128, "size": 1024, "k": 16, "steps": 2000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, rows = parser.parse_args(), {}
    os.environ["NNPROBE_COMPILED_MB"] = "0"  # so that it compiles every time
    cores = min(joblib.cpu_count(), options.seeds)
    contestants = {
        "nnprobe": (with_nnprobe, 1),
        "plain PyTorch": (functools.partial(with_torch, sparse=False), cores),
        "sparse PyTorch": (functools.partial(with_torch, sparse=True), cores),
    }
    fresh = functools.partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder:
        with fresh(1) as pool:
            pool.submit(prepare, options, Path(folder)).result()
        for name, (function, processes) in contestants.items():
            shares = [list(range(first, options.seeds, processes)) for first in range(processes)]
            with fresh(processes) as pool:
                parts = pool.map(functools.partial(function, options, Path(folder)), shares)
                seconds, cpu, explained = zip(*parts, strict=True)
            rows[name] = max(seconds), sum(cpu), np.concatenate(explained).mean()
    table = pd.DataFrame(rows, ["seconds", "CPU seconds", "explained"]).T
    table["times nnprobe's"] = table.seconds / table.seconds["nnprobe"]
    print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
