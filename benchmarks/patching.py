"""Patching every head, beside TransformerLens on the same weights.

    pip install transformer-lens
    python benchmarks/patching.py GPT2

GPT2 is the folder of openai-community/gpt2, with its tokenizer. The small networks are GPT-2s of
two layers, four heads and width 64, with random weights. Loading is not measured. The first call
includes compiling, and the later ones have other inputs of the same shape. The two libraries take
turns, and their results must agree.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

os.environ["TQDM_DISABLE"] = "1"

import jax
import numpy as np
import pandas as pd
import torch
import transformers
from transformer_lens import TransformerBridge, patching

import nnprobe as nnp


def margin(logits: Any) -> Any:
    """The last position's lead of one token over another, in NumPy or PyTorch."""
    return (logits[:, -1, 1] - logits[:, -1, 2]).mean()


@torch.inference_mode()
def with_lens(models: Sequence[Any], clean: np.ndarray, corrupted: np.ndarray) -> np.ndarray:
    """TransformerLens's own function, for one model after another. It caches only the heads."""
    found, good, bad = [], torch.tensor(clean), torch.tensor(corrupted)
    for model in models:
        logits, cache = model.run_with_cache(good, names_filter=lambda name: "hook_z" in name)
        patched = patching.get_act_patch_attn_head_out_all_pos(model, bad, cache, margin)
        low = margin(model(bad))
        found.append(((patched - low) / (margin(logits) - low)).numpy())
    return np.array(found)


def compare(
    folders: Sequence[str], tokenizer: Any, shape: tuple[int, int], calls: int
) -> dict[tuple[str, str], dict[str, float]]:
    """Seconds, and seconds of CPU, for the first call and for the median of the later ones."""
    networks = [nnp.Network.from_gpt2(folder) for folder in folders]
    ours = nnp.Sweep.from_networks(networks) if len(networks) > 1 else networks[0]
    theirs = [
        TransformerBridge.boot_transformers(f, device="cpu", tokenizer=tokenizer) for f in folders
    ]
    contenders: dict[str, Callable] = {
        "nnprobe": lambda *pair: nnp.patch(ours, *pair, margin).restored,
        "TransformerLens": lambda *pair: with_lens(theirs, *pair),
    }
    times, rng = np.empty((calls, 2, 2)), np.random.default_rng(0)
    for call in range(calls):
        pair, results = rng.integers(32, size=(2, *shape)), []
        for index, contender in enumerate(contenders.values()):
            start = np.array([time.perf_counter(), time.process_time()])
            results.append(np.ravel(contender(*pair)))
            times[call, index] = [time.perf_counter(), time.process_time()] - start
            time.sleep(0.2)  # Its idle threads stop spinning.
        np.testing.assert_allclose(*results, rtol=1e-2, atol=1e-2)
    return {
        (call, clock): {**dict(zip(contenders, pair, strict=True)), "ratio": pair[1] / pair[0]}
        for call, found in (("first", times[0]), ("later", np.median(times[1:], 0)))
        for clock, pair in zip(("s", "CPU s"), found.T, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gpt2", help="the folder of openai-community/gpt2")
    parser.add_argument("--only", choices=["small", "gpt2"])
    parser.add_argument("--pairs", type=int, default=8, help="of inputs, for the small networks")
    options = parser.parse_args()
    jax.config.update("jax_enable_compilation_cache", False)
    os.environ["NNPROBE_COMPILED_MB"] = "0"
    tokenizer, tables = transformers.AutoTokenizer.from_pretrained(options.gpt2), {}
    if options.only != "gpt2":
        sizes = {"vocab_size": 32, "n_positions": 16, "n_embd": 64, "n_layer": 2, "n_head": 4}
        config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
        with tempfile.TemporaryDirectory() as root:
            folders = [f"{root}/{seed}" for seed in range(16)]
            for seed, folder in enumerate(folders):
                torch.manual_seed(seed)
                transformers.GPT2LMHeadModel(config).save_pretrained(folder)
            name = f"16 small networks, {options.pairs} pairs of 16 tokens"
            tables[name] = compare(folders, tokenizer, (options.pairs, 16), 6)
    if options.only != "small":
        tables["GPT-2, one pair of 14 tokens"] = compare([options.gpt2], tokenizer, (1, 14), 2)
    for name, table in tables.items():
        print(name, pd.DataFrame(table).T.to_string(float_format="{:.3f}".format), sep="\n")


if __name__ == "__main__":
    main()
