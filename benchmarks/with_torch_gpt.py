"""nanoGPT's model and recipe in PyTorch, one seed after another, eager or compiled.

It has fused attention and fused AdamW. The first pass, which compiles, is not timed.
"""

import functools
import math

import numpy as np
import torch
import workloads
from torch import nn
from torch.nn import functional
from with_torch import DEVICE, clock, tensors
from workloads import CONTEXT, Outcome, Workload

import nnprobe as nnp


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        linear = functools.partial(nn.Linear, bias=False)
        self.norms = nn.ModuleList(nn.LayerNorm(width, bias=False) for _ in range(2))
        self.reads, self.out = linear(width, 3 * width), linear(width, width)
        self.up, self.down = linear(width, 4 * width), linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.reads(self.norms[0](x)).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(*parts.unbind(), is_causal=True)
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norms[1](x))))


class Gpt(nn.Module):
    """It gives its loss."""

    def __init__(self, vocabulary: int, width: int, depth: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.empty(vocabulary, width))
        self.positions = nn.Parameter(torch.empty(CONTEXT, width))
        blocks = (Block(width) for _ in range(depth))
        self.layers = nn.Sequential(*blocks, nn.LayerNorm(width, bias=False))
        for name, weights in self.named_parameters():
            writes = name.endswith(("out.weight", "down.weight"))
            if weights.ndim > 1:
                nn.init.normal_(weights, std=0.02 / math.sqrt(2 * depth if writes else 1))

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        logits = self.layers(functional.embedding(x, self.tokens) + self.positions) @ self.tokens.T
        return functional.cross_entropy(logits.flatten(0, 1), y.flatten())


def eager(data: nnp.Dataset, workload: Workload, seeds: range, compiles: bool = False) -> Outcome:
    (x, y), (test_x, test_y) = tensors(data.train), tensors(data.test)
    x, steps, batch = x.long(), workloads.steps(workload, data), workload.batch
    seconds, losses = 0.0, []
    for seed in seeds:
        torch.manual_seed(seed)
        net = Gpt(len(data.classes), workload.widths[0], workload.depth).to(DEVICE)
        loss, params = torch.compile(net) if compiles else net, list(net.parameters())
        groups = [
            {"params": [p for p in params if p.ndim == axes], "weight_decay": decay}
            for axes, decay in ((2, 0.1), (1, 0.0))
        ]
        optimizer = torch.optim.AdamW(groups, workload.learning_rates[0], (0.9, 0.99), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, functools.partial(_share, steps))
        loss(x[:batch].clone(), y[:batch].clone()).backward()
        began = clock()
        for _ in range(workload.epochs):
            for rows in torch.randperm(len(y), device=DEVICE).split(batch)[: len(y) // batch]:
                optimizer.zero_grad()
                loss(x[rows], y[rows]).backward()
                nn.utils.clip_grad_norm_(params, 1.0)
                optimizer.step()
                schedule.step()
        seconds += clock() - began
        with torch.no_grad():
            losses.append(net(test_x.long(), test_y).item())
    return Outcome(seconds, float(np.mean(losses)))


compiled = functools.partial(eager, compiles=True)


def _share(steps: int, step: int) -> float:
    """Of the peak rate: a warm-up, and then a cosine down to a tenth."""
    warm = steps // 20
    falling = 0.55 + 0.45 * math.cos(math.pi * (step - warm) / (steps - warm))
    return step / warm if step < warm else falling
