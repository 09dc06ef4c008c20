"""PyTorch: one network after another, and all seeds at once through ``torch.func``.

Both have the data in a tensor, fused Adam, denormal numbers flushed, and Flax's initial scale.
"""

import copy
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.functional import cross_entropy
from workloads import Outcome, Workload

import nnprobe as nnp

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.set_flush_denormal(True)
torch.backends.cudnn.allow_tf32 = False


def loop(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    x, y = tensors(data.train)
    x = x / 255
    test_x, test_y = tensors(data.test)
    seconds, losses = 0.0, []
    for width in workload.widths:
        for seed in seeds:
            net = _network(data, workload, width, seed).to(memory_format=torch.channels_last)

            def loss(rows: torch.Tensor, net: nn.Module = net) -> torch.Tensor:
                batch = x.index_select(0, rows[0]).permute(0, 3, 1, 2)
                return cross_entropy(net(batch), y[rows[0]])

            seconds += _train(loss, list(net.parameters()), [seed], len(y), workload)
            with torch.no_grad():
                losses.append(cross_entropy(net(test_x.permute(0, 3, 1, 2) / 255), test_y).item())
    return Outcome(seconds, float(np.mean(losses)))


def func(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    x, y = tensors(data.train)
    test_x, test_y = tensors(data.test)
    seconds, losses = 0.0, []
    for width in workload.widths:
        nets = [_network(data, workload, width, seed) for seed in seeds]
        params, _ = stack_module_state(nets)
        skeleton = copy.deepcopy(nets[0]).to("meta")

        def logits(params: dict, x: torch.Tensor, skeleton: nn.Module = skeleton) -> torch.Tensor:
            return functional_call(skeleton, params, (x.permute(0, 3, 1, 2),))

        def loss(
            rows: torch.Tensor, params: dict = params, logits: Callable = logits
        ) -> torch.Tensor:
            batch = x.index_select(0, rows.ravel()).unflatten(0, rows.shape).float().div_(255)
            answers = vmap(logits)(params, batch).flatten(0, 1)
            return cross_entropy(answers, y[rows.ravel()]) * len(rows)

        seconds += _train(loss, list(params.values()), list(seeds), len(y), workload)
        with torch.no_grad():
            for index in range(len(seeds)):
                own = {name: values[index] for name, values in params.items()}
                losses.append(cross_entropy(logits(own, test_x / 255), test_y).item())
    return Outcome(seconds, float(np.mean(losses)))


def _train(
    loss: Callable, params: list, seeds: list[int], examples: int, workload: Workload
) -> float:
    """Seconds of training. ``loss`` takes a batch's rows for each seed."""
    batch, (learning_rate,) = workload.batch, workload.learning_rates
    optimizer = torch.optim.Adam(params, learning_rate, fused=True)
    generators = [torch.Generator(DEVICE).manual_seed(seed) for seed in seeds]
    loss(torch.zeros(len(seeds), batch, dtype=torch.long, device=DEVICE)).backward()  # Warm up.
    began = clock()
    for _ in range(workload.epochs):
        orders = torch.stack(
            [torch.randperm(examples, generator=g, device=DEVICE) for g in generators]
        )
        for start in range(0, examples - batch + 1, batch):
            optimizer.zero_grad()
            loss(orders[:, start : start + batch]).backward()
            optimizer.step()
    return clock() - began


def _network(data: nnp.Dataset, workload: Workload, width: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    if workload.model == "cnn":
        layers = [nn.Conv2d(data.input_shape[2], width, 5), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Conv2d(width, 2 * width, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    else:
        layers = [nn.Flatten(), nn.Linear(data.train.x[0].size, width), nn.ReLU()]
    features = nn.Sequential(*layers)(torch.zeros(1, *data.input_shape).permute(0, 3, 1, 2))
    net = nn.Sequential(*layers, nn.Linear(features.shape[1], len(data.classes)))
    for layer in net:
        if hasattr(layer, "weight"):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            nn.init.zeros_(layer.bias)
    return net.to(DEVICE)


def tensors(split: nnp.Split) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.tensor(split.x, device=DEVICE), torch.tensor(split.y, device=DEVICE).long()


def clock() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
