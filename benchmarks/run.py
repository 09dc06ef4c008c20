"""Run the benchmarks, and write results.json, results.md and throughput.png.

    python benchmarks/run.py mnist --out runs/benchmark
    python benchmarks/run.py mnist --workloads table --contenders nnprobe vmap --rounds 1
    python benchmarks/run.py --workloads research --rounds 1

Run nothing else on the machine meanwhile. Only figures from one run can be compared.
"""

import argparse
import json
import platform
import sys
from pathlib import Path
from typing import Any

import presenting
import psutil
import workloads
from measuring import CORES, NNPROBE, Contender, commands, compare, once
from workloads import ALL, NANOGPT, ON_A_CPU, ON_A_GPU, RESEARCH

PARTS = ("peers", "recording", "commands", "curve", "growth", "xor", "precision")
CONTENDERS = {
    "nnprobe": NNPROBE,
    "baseline": NNPROBE._replace(title="baseline"),
    "vmap": Contender("plain vmap", "with_jax.plain_vmap"),
    "each-core": Contender("plain JAX on each core", "with_jax.on_each_core"),
    "stepping": Contender("a jitted step on each core", "with_jax.stepping"),
    "torch.func": Contender("torch.func", "with_torch.func", "torch"),
    "torch-loop": Contender("PyTorch loop", "with_torch.loop", "torch", batched=False),
    "torch-each-core": Contender(
        "PyTorch loop per core", "with_torch.loop", "torch", batched=False, per_core=True
    ),
    "sklearn": Contender("scikit-learn", "with_sklearn.loop", "scikit-learn", batched=False),
} | {
    f"gpt-{way}{'-each-core' * per_core}": Contender(
        f"PyTorch, {way}{', per core' * per_core}",
        f"with_torch_gpt.{way}",
        "torch",
        False,
        per_core,
    )
    for way in ("eager", "compiled")
    for per_core in (False, True)
}
COMMANDS = {
    "help": "--help",
    "demo": "train --width 8,32,128 --seeds 8 --epochs 30",
    "guide": "train DATA --width 8,16,32,64,128 --seeds 16 --epochs 10",
}
CONVOLUTIONAL = ("cnn", "tanh-cnn", "resnet")
RECORDED = ("seeds", "table", "small-table")


def takes_part(name: str, workload: str) -> bool:
    """Whether a contender is measured on a workload."""
    contender = CONTENDERS[name]
    if workload in NANOGPT or name.startswith("gpt"):
        return workload in NANOGPT and name.startswith(("gpt", "nnprobe", "baseline"))
    if workload in ON_A_GPU:
        return contender.batched and name not in ("each-core", "stepping")
    if workload in CONVOLUTIONAL and name in ("vmap", "each-core"):
        return False  # Inside scan, XLA's convolutions take six or more times as long.
    if workload == "cnn":
        return name != "sklearn"
    return contender.library == "jax" or workload in ("widths", "seeds")


class Benchmark:
    """Each part is a method that gives its results."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.rounds = options, options.rounds
        self.sources = {"mnist": options.data, "cifar": options.cifar, "text": options.text}
        self.device = once("machine")
        once("xor", seeds=2, steps=2)  # The compiler's trial on a new machine is not to be timed.
        self.on_gpu = self.device["platform"] != "cpu"
        self.versions = once("versions")["versions"]
        contenders = {name: CONTENDERS[name] for name in options.contenders}
        if options.baseline is None:
            contenders.pop("baseline", None)
        else:
            contenders["baseline"] = CONTENDERS["baseline"]._replace(checkout=options.baseline)
        if options.torch_python is not None:
            for name, contender in contenders.items():
                if contender.library == "torch":
                    contenders[name] = contender._replace(python=options.torch_python)
            other = once("versions", NNPROBE._replace(python=options.torch_python))["versions"]
            self.versions["torch"] = f"{other['torch']} (under Python {other['python']})"
        self.contenders = {n: c for n, c in contenders.items() if c.library in self.versions}
        self.not_installed = [c.title for n, c in contenders.items() if n not in self.contenders]

    def setting(self) -> dict[str, Any]:
        hardware = {"processor": _processor(), "cores": CORES, "device": self.device["device"]}
        return {
            "data": Path(self.options.data).name,
            "versions": self.versions,
            "hardware": hardware | {"memory_gb": round(psutil.virtual_memory().total / 1e9)},
            "not_installed": self.not_installed,
        }

    def peers(self) -> dict[str, Any]:
        results, rate = {}, once("product_rate", cores=CORES)["gflops"]
        for title in self.options.workloads or [w for w in ALL if self.on_gpu or w not in ON_A_GPU]:
            print(title, file=sys.stderr)
            workload = ALL[title]
            entries = {c: workload for n, c in self.contenders.items() if takes_part(n, title)}
            if entries:
                work = once("operations", sources=self.sources, workload=workload)
                results[title] = {
                    "workload": workload._asdict(),
                    "gflop": work["training"] * work["examples"] / 1e9,
                    "product_rate": rate,
                    "contenders": compare(self.sources, entries, self.rounds),
                }
        return results

    def recording(self) -> dict[str, Any]:
        """What the default validation scores and a user's metric add to training as many rows."""
        results = {}
        for title in [name for name in RECORDED if name in (self.options.workloads or RECORDED)]:
            print(f"recording: {title}", file=sys.stderr)
            workload = ON_A_CPU[title]
            work = once("operations", sources=self.sources, workload=workload)
            kept = work["examples"] - (held := round(work["examples"] / 10))
            entries = {
                NNPROBE._replace(title="bare"): workload._replace(examples=kept),
                Contender("validation", "with_nnprobe.validated"): workload,
                Contender("metric", "with_nnprobe.with_a_metric"): workload,
            }
            scores = compare(self.sources, entries, self.rounds)
            results[title] = {name: row["train_seconds"] for name, row in scores.items()}
            results[title]["arithmetic"] = held * work["scoring"] / (kept * work["training"])
        return results

    def commands(self) -> dict[str, Any]:
        checkouts = [c for c in self.contenders.values() if c.entry == NNPROBE.entry]
        checkouts.append(NNPROBE._replace(title="nnprobe, run again", keeps_code=True))
        results = {}
        for name in self.options.commands:
            print(f"nnprobe {COMMANDS[name]}", file=sys.stderr)
            words = [self.options.data if w == "DATA" else w for w in COMMANDS[name].split()]
            title = COMMANDS[name].replace("DATA", "mnist")
            results[title] = commands(words, checkouts, self.rounds)
        return results

    def curve(self) -> dict[str, Any]:
        counts = (1, 4, 16, 64, 256, 1024) if self.on_gpu else (1, 2, 4, 16, 64)
        return {
            contender.title: {
                count: self._alone(contender, ON_A_CPU["seeds"]._replace(seeds=count, epochs=2))
                for count in counts
                if count <= 16 or contender.batched
            }
            for name, contender in self.contenders.items()
            if name not in ("baseline", "stepping") and takes_part(name, "seeds")
        }

    def growth(self) -> list[dict[str, Any]]:
        sizes = [(16, 60_000), (160, 60_000), (16, 600_000)]
        return [
            size | self._alone(NNPROBE, ON_A_CPU["seeds"]._replace(epochs=2, **size))
            for size in ({"seeds": seeds, "examples": examples} for seeds, examples in sizes)
        ]

    def xor(self) -> dict[str, float]:
        return once("xor", seeds=10_000, steps=2000)

    def precision(self) -> list[dict[str, Any]]:
        results = []
        for data, width, depth, epochs in (
            ("mnist", 32, 1, 10),
            ("mnist", 512, 3, 2),
            ("cifar", 512, 3, 3),
        ):
            for name in ("float32", "bfloat16"):
                settings = {"name": name, "width": width, "depth": depth, "epochs": epochs}
                found = once("precision", source=self.sources[data], seeds=8, **settings)
                results.append(settings | found | {"data": data})
        return results

    def _alone(self, contender: Contender, workload: workloads.Workload) -> dict[str, Any]:
        return compare(self.sources, {contender: workload}, 1)[contender.title]


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return next(iter(names), platform.processor())


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", nargs="?", default="mnist", help="MNIST's name or path")
    add("--cifar", default="cifar10", help="CIFAR-10's name or path")
    add("--text", help="tiny Shakespeare's path, for nanogpt; by default tokens are made up")
    add("--out", type=Path, default=Path("runs/benchmark"))
    add("--rounds", type=int, default=3, help="of each comparison; slow loops get a third as many")
    add("--only", nargs="+", choices=PARTS, help="all by default, or peers if a choice is made")
    add("--workloads", nargs="+", choices=[*ALL, "research"], help="research is seven of them")
    add("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    add("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    add("--baseline", type=Path, metavar="FOLDER", help="another checkout of nnprobe to measure")
    add("--torch-python", metavar="PYTHON", help="an interpreter with PyTorch and nnprobe")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds is at least 1")
    if options.baseline is not None and not (options.baseline / "nnprobe").is_dir():
        parser.error(f"{options.baseline} is not a checkout of nnprobe")
    if "research" in (options.workloads or ()):
        options.workloads = [*RESEARCH, *(w for w in options.workloads if w != "research")]
    if options.only is None:
        chosen = options.workloads or options.contenders is not CONTENDERS
        options.only = ["peers"] if chosen else PARTS
    return options


def main() -> None:
    options = _options()
    benchmark = Benchmark(options)
    results = benchmark.setting()
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.only:
        results[part] = getattr(benchmark, part)()
        (options.out / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (options.out / "results.md").write_text(text := presenting.tables(results), "utf-8")
    if "curve" in results:
        presenting.throughput(results).savefig(options.out / "throughput.png", dpi=160)
    print(f"{text}\nWritten to {options.out}")


if __name__ == "__main__":
    main()
