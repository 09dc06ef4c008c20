"""The time of every public call but `train`, and the memory that a large data set takes.

    python benchmarks/calls.py
    python benchmarks/calls.py consensus 'load_dataset*' --sizes large

Each call is made twice in a fresh process that has done its imports, so the first includes
compiling. A figure draws the result of the probe above it, and its time includes saving a PNG.
A command's time includes starting Python. All images are the embedded digits, shifted.
"""

import argparse
import fnmatch
import functools
import gzip
import io
import itertools
import multiprocessing
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

import nnprobe as nnp

SIZES = ("small", "large")
LARGE_DATA, TRAIN, TEST = 600_000, slice(-10_000), slice(-10_000, None)
DICTIONARY = {"site": "Dense_1/input", "size": 128, "k": 4}


def digits(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to 605,000 different images."""
    splits = nnp.load_dataset("mnist-5k").splits.values()
    x, y = (np.concatenate(each) for each in zip(*splits, strict=True))
    shifts = sorted(itertools.product(range(-5, 6), repeat=2), key=np.linalg.norm)
    images = np.empty((count, *x.shape[1:]), x.dtype)
    for start, shift in zip(range(0, count, len(x)), shifts, strict=False):
        images[start : start + len(x)] = np.roll(x, shift, (1, 2))[: count - start]
    return images, np.resize(y, count)


def table(rows: int) -> pd.DataFrame:
    """Sixteen measurements with some gaps, four columns of words, and a real target."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 16)).round(4)
    words = {f"kind_{n}": rng.choice(["red", "green", "blue", "none"], rows) for n in "abcd"}
    frame = pd.DataFrame(x).add_prefix("size_").mask(rng.random(x.shape) < 0.01)
    return frame.assign(**words, target=(np.sin(x[:, 0]) + x[:, 1] * x[:, 2]).round(4))


def verse(words: int) -> str:
    """Words of a made-up language."""
    rng = np.random.default_rng(0)
    lexicon = ["".join(rng.choice(list("etaoinshrdlucmfwyp"), 2 + n % 6)) for n in range(500)]
    return " ".join(rng.choice(lexicon, words))


def train(subject: str, large: bool) -> None:
    """Save a run and its data in the current folder."""
    seeds, source, options = (64 if large else 8), "data.npz", {}
    if subject in ("MLP", "CNN"):
        x, y = digits((50_000 if subject == "MLP" else 20_000) if large else 5000)
        np.savez(source, x=x, y=y)
        model = nnp.MLP(64, depth=2) if large else nnp.MLP(16)
        if subject == "CNN":
            model, seeds = nnp.CNN(16 if large else 4), 4
    elif subject == "transformer":
        Path(source := "data.txt").write_text(verse(20_000 if large else 4000))
        options = {"task": "tokens", "context": 64 if large else 16}
        model, seeds = (nnp.Transformer(128, depth=4) if large else nnp.Transformer(32)), 4
    elif subject == "regression":
        table(50_000 if large else 500).to_csv(source := "data.csv", index=False)
        model = nnp.MLP(64 if large else 16)
    else:
        source, options = "spiral", {"size": 10_000 if large else 500}
        model = nnp.MLP(64, depth=2) if large else nnp.MLP(8)
        seeds = nnp.seeds(init=8, order=8) if large else nnp.seeds(init=3, order=3)
    steps = 10 if subject in ("CNN", "transformer") else 200
    settings = {"seeds": seeds, "steps": steps, "snapshots": [0, 2, 5, 10], "progress": False}
    nnp.train(nnp.load_dataset(source, **options), model, **settings, out="run")


def write_files(large: bool) -> None:
    """Save a data set of each format in the current folder."""
    x, y = digits(60_000 if large else 1000)
    np.savez("digits.npz", x=x, y=y)
    for folder in ("idx", "cifar", *(f"images/{label}" for label in range(10))):
        Path(folder).mkdir(parents=True)
    for name, array in (("images-idx3", x[..., 0]), ("labels-idx1", y.astype(np.uint8))):
        header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
        Path(f"idx/train-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes(), 1))
    planes = np.tile(np.pad(x[..., 0], [(0, 0), (2, 2), (2, 2)]).reshape(len(x), -1), 3)
    names = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
    for name, records in zip(names, np.array_split(np.c_[y.astype("u1"), planes], 6), strict=True):
        records.tofile(f"cifar/{name}.bin")
    for n in range(len(x) // 10):
        Image.fromarray(x[10 * n, ..., 0]).save(f"images/{y[10 * n]}/{n}.png")
    pixels = pd.DataFrame(x[:42_000].reshape(-1, 784)).add_prefix("pixel")
    pixels.set_index(y[:42_000]).to_csv("pixels.csv", index_label="label")
    table(200_000 if large else 1000).to_csv("table.csv", index=False)
    table(10_000 if large else 200).to_excel("table.xlsx", index=False)
    Path("text.txt").write_text(verse(2_000_000 if large else 20_000))


class Given:
    """The saved run in the current folder, and its test split."""

    def __init__(self) -> None:
        self.sweep = nnp.load("run")
        source = self.sweep.stacks[0].settings.data
        self.data = nnp.load_dataset(source.source, **source.options)
        self.net, self.other = (self.sweep.network(seed=seed) for seed in (0, 1))
        self.few, (self.x, self.y) = self.sweep.select(seed=range(4)), self.data.test


def command(*words: str) -> None:
    subprocess.run([sys.executable, "-m", "nnprobe", *words], check=True, capture_output=True)


def margin(logits: np.ndarray) -> float:
    return (logits[:, -1, 1] - logits[:, -1, 2]).mean()


# For each subject: a call's name, the call, and the figures that draw its result.
CALLS: dict[str, list[tuple[Any, ...]]] = {
    "MLP": [
        ("samples", lambda g: nnp.samples(g.data), "samples"),
        ("layers", lambda g: nnp.layers(g.net)),
        ("activations", lambda g: nnp.activations(g.net, g.x)),
        ("templates", lambda g: nnp.templates(g.net), "templates"),
        ("readout", lambda g: nnp.readout(g.net, g.x), "readout"),
        ("responses", lambda g: nnp.responses(g.net, g.x), "responses"),
        ("trace", lambda g: nnp.trace(g.net, g.x[0]), "trace"),
        ("weighted_sum", lambda g: nnp.weighted_sum(g.net, g.x[0]), "weighted_sum"),
        ("diagram", lambda g: nnp.diagram(g.net), "diagram"),
        ("ablate", lambda g: nnp.ablate(g.net, g.x, g.y), "ablation"),
        ("prune", lambda g: nnp.prune(g.net, 0.2)),
        ("replay", lambda g: nnp.replay(g.net, nnp.templates), "animation"),
        ("confusion", lambda g: nnp.confusion(g.sweep, g.x, g.y), "confusion"),
        ("confusion, one seed", lambda g: nnp.confusion(g.net, g.x, g.y), "exemplars", "mistakes"),
        ("agreement", lambda g: nnp.agreement(g.sweep, g.x, g.y), "agreement", "suspects", "noise"),
        ("consensus", lambda g: nnp.consensus(g.sweep, g.x), "consensus", "partners", "recurrence"),
        ("cka", lambda g: nnp.cka(g.x[:, :14].reshape(-1, 392), g.x[:, 14:].reshape(-1, 392))),
        ("cka_matrix", lambda g: nnp.cka_matrix(g.sweep, g.x), "cka"),
        ("align, every seed", lambda g: [nnp.align(net, g.net) for net in g.sweep]),
        ("plot.alignment", lambda g: png(nnp.plot.alignment(g.other, g.net))),
        ("barrier", lambda g: nnp.barrier(g.net, g.other, g.x, g.y), "barrier"),
        ("curves", lambda g: nnp.curves(g.sweep), "curves"),
        ("scores", lambda g: nnp.scores(g.sweep), "accuracy"),
        ("sampling_error", lambda g: nnp.sampling_error(g.sweep, g.data)),
        ("compare", lambda g: nnp.compare(g.sweep, g.sweep), "compare"),
        ("attribution", lambda g: nnp.attribution(g.sweep, g.x[:32]), "attribution"),
        ("landscape", lambda g: nnp.landscape(g.net, g.x, g.y), "landscape"),
        ("sharpness", lambda g: nnp.sharpness(g.net, g.x, g.y), "sharpness"),
        ("linear_probe", lambda g: nnp.linear_probe(g.few, g.x, g.y), "linear_probe"),
        ("dictionary", lambda g: nnp.dictionary(g.net, g.x, **DICTIONARY), "dictionary"),
        ("save", lambda g: g.sweep.save(Path(tempfile.mkdtemp(dir=".")) / "run")),
        ("load", lambda _: nnp.load("run")),
        ("report", lambda g: nnp.report(g.sweep, g.data, "report.html")),
        ("nnprobe report", lambda _: command("report", "run")),
    ],
    "CNN": [
        ("feature_maps", lambda g: nnp.feature_maps(g.net, g.x[0]), "feature_maps"),
        ("ablate", lambda g: nnp.ablate(g.net, g.x, g.y, layer=0)),
        ("consensus", lambda g: nnp.consensus(g.sweep, g.x)),
        ("attribution", lambda g: nnp.attribution(g.sweep, g.x[:8])),
        ("sharpness", lambda g: nnp.sharpness(g.net, g.x[:500], g.y[:500])),
    ],
    "transformer": [
        ("sites", lambda g: nnp.sites(g.net)),
        ("attention", lambda g: nnp.attention(g.sweep, g.x[:8]), "attention"),
        ("head_scores", lambda g: nnp.head_scores(g.sweep, g.x[:64]), "head_scores"),
        ("logit_lens", lambda g: nnp.logit_lens(g.sweep, g.x[:8]), "logit_lens"),
        ("patch", lambda g: nnp.patch(g.sweep, g.x[:8], g.x[8:16], margin), "patch"),
        ("generate", lambda g: nnp.generate(g.sweep, g.x[0, :8], 100), "generate"),
        ("linear_probe, all sites", lambda g: nnp.linear_probe(g.net, g.x, g.y)),
        ("report", lambda g: nnp.report(g.sweep, g.data, "report.html")),
    ],
    "spiral": [
        ("boundary", lambda g: nnp.boundary(g.net, g.x, g.y), "boundary"),
        ("variance", lambda g: nnp.variance(g.sweep, "test_loss"), "variance"),
    ],
    "regression": [
        ("residuals", lambda g: nnp.residuals(g.net, g.x, g.y), "residuals"),
        ("nnprobe predict", lambda _: command("predict", "run", "data.csv")),
    ],
    "files": [
        ("load_dataset, CSV", lambda _: nnp.load_dataset("table.csv")),
        ("load_dataset, CSV of pixels", lambda _: nnp.load_dataset("pixels.csv")),
        ("load_dataset, Excel", lambda _: nnp.load_dataset("table.xlsx")),
        ("load_dataset, npz", lambda _: nnp.load_dataset("digits.npz")),
        ("load_dataset, IDX", lambda _: nnp.load_dataset("./idx")),
        ("load_dataset, CIFAR", lambda _: nnp.load_dataset("./cifar")),
        ("load_dataset, image folder", lambda _: nnp.load_dataset("./images")),
        ("load_dataset, text", lambda _: nnp.Dataset.from_text("text.txt")),
        ("playground", lambda _: nnp.playground()),
        ("nnprobe playground", lambda _: command("playground")),
        ("nnprobe --help", lambda _: command("--help")),
    ],
}
INPUTS = """\
| subject | small | large |
| --- | --- | --- |
| MLP | 8 seeds of 16 units; 1,000 images | 64 seeds of 2 × 64 units; 10,000 images |
| CNN | 4 seeds of 4 filters; 1,000 images | 4 seeds of 16 filters; 4,000 images |
| transformer | 4 seeds of 2 blocks, width 32, context 16 | 4 seeds of 4 blocks, 128 and 64 |
| spiral | 9 seeds of 8 units; 100 points | 64 seeds of 2 × 64 units; 2,000 points |
| regression | 8 seeds of 16 units; 500 rows | 64 seeds of 64 units; 50,000 rows |
| files: CSV, of pixels, Excel | 1,000, 1,000 and 200 rows | 200,000, 42,000 and 10,000 rows |
| files: npz, IDX, CIFAR; folder | 1,000 images; 100 | 60,000 images; 6,000 |
| files: text | 0.1 MB | 11 MB |
"""


def png(figure: Any) -> None:
    if isinstance(figure, nnp.plot.Animation):
        figure.save("film.gif")
    else:
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)


def twice(function: Callable, *arguments: Any) -> tuple[Any, list[float]]:
    """Its result, and the seconds of each call."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return result, seconds


def measure(subject: str, index: int) -> dict[str, list[float]]:
    """The times of one call and of its figures."""
    name, call, *figures = CALLS[subject][index]
    sys.stderr = io.StringIO()  # for the progress bars
    result, seconds = twice(call, None if subject == "files" else Given())
    times = {name: seconds}
    for figure in figures:
        draw = getattr(nnp.plot, figure)
        times[f"plot.{figure}"] = twice(lambda draw: png(draw(result)), draw)[1]
    return times


def write_large_data() -> None:
    x, y = digits(LARGE_DATA)
    np.savez("large.npz", x=x, y=y)
    np.savez("split.npz", x_train=x[TRAIN], y_train=y[TRAIN], x_test=x[TEST], y_test=y[TEST])


def from_arrays(has_test: bool) -> tuple[nnp.Dataset, np.ndarray]:
    """The data set, and the array that its user still holds."""
    x, y = digits(LARGE_DATA)
    if has_test:
        return nnp.Dataset.from_arrays(x[TRAIN], y[TRAIN], test=(x[TEST], y[TEST])), x
    return nnp.Dataset.from_arrays(x, y), x


LARGE_SOURCES: dict[str, Callable[[], tuple]] = {
    "an npz file with a test split": lambda: (nnp.load_dataset("split.npz"),),
    "an npz file without": lambda: (nnp.load_dataset("large.npz"),),
    "arrays with a test split, themselves included": lambda: from_arrays(True),
    "arrays without, themselves included": lambda: from_arrays(False),
}


def peak_memory(source: str) -> int:
    """The bytes above the imports, for an epoch of eight networks."""
    import_everything()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    held = LARGE_SOURCES[source]()
    nnp.train(held[0], nnp.MLP(32), seeds=8, epochs=1, progress=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (peak - before) * (1 if sys.platform == "darwin" else 1024)


def import_everything() -> None:
    warnings.simplefilter("ignore", nnp.DataWarning)
    for name in dir(nnp):
        getattr(nnp, name)


def fresh(folder: Path, function: Callable, *arguments: Any, start: str = "fork") -> Any:
    """Call it in a process of its own. This one never starts JAX, so it is safe to fork."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start), os.chdir, (folder,)) as pool:
        return pool.submit(function, *arguments).result()


def time_rows(root: Path, sizes: list[str], is_chosen: Callable[[str], bool]) -> Iterator[str]:
    for subject, calls in CALLS.items():
        for index, (name, _, *figures) in enumerate(calls):
            if not any(map(is_chosen, [subject, name, *(f"plot.{each}" for each in figures)])):
                continue
            found = []
            for size in sizes:
                if not (folder := root / size / subject).exists():
                    folder.mkdir(parents=True)
                    make = write_files if subject == "files" else functools.partial(train, subject)
                    fresh(folder, make, size == "large")
                found.append(fresh(folder, measure, subject, index))
            for call in found[0]:
                cells = (f"{seconds:.2f}" for times in found for seconds in times[call])
                yield f"| {subject} | {' | '.join([call, *cells])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="*", default=["*"], help="calls, subjects, or memory")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps them for the next time")
    options = parser.parse_args()
    os.environ["NNPROBE_COMPILED_MB"] = "0"
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    import_everything()

    def is_chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in options.only)

    with tempfile.TemporaryDirectory() as temporary:
        root = (options.inputs or Path(temporary)).resolve()
        heads = [f"{size}, {call} (s)" for size in options.sizes for call in ("first", "second")]
        print(f"{INPUTS}\n| subject | call | {' | '.join(heads)} |\n|{' --- |' * (2 + len(heads))}")
        for row in time_rows(root, options.sizes, is_chosen):
            print(row, flush=True)
        if is_chosen("memory"):
            print(f"\n| {LARGE_DATA:,} images from | peak above the imports (MB) | × the data |")
            print("| --- | --- | --- |")
            fresh(Path(temporary), write_large_data)
            for source in LARGE_SOURCES:
                peak = fresh(Path(temporary), peak_memory, source, start="spawn")
                print(f"| {source} | {peak / 1e6:,.0f} | {peak / (LARGE_DATA * 784):.2f} |")


if __name__ == "__main__":
    main()
