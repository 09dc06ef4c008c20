"""The benchmark's results as Markdown tables and as a plot."""

import statistics
from collections.abc import Iterable, Iterator
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from workloads import KINDS, RESEARCH

COLOURS = ("#c53030", "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#8c6d31", "#777777")


def tables(results: dict[str, Any]) -> str:
    return "\n\n".join(_sections(results)) + "\n"


def _sections(results: dict[str, Any]) -> Iterator[str]:
    libraries = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    yield f"{_hardware(results)}. Data: {results['data']}. {libraries}."
    if results["not_installed"]:
        yield f"Not installed, so not measured: {', '.join(results['not_installed'])}."
    if peers := results.get("peers"):
        yield from _overview({title: part["contenders"] for title, part in peers.items()})
        yield from _against_the_best(peers)
        for title, part in peers.items():
            yield from _comparison(title, part["workload"], part["contenders"])
    if recording := results.get("recording"):
        yield "### What recording costs\n\nEach trains on the same number of rows."
        yield _table(
            ["workload", "training, s", "with validation", "its products alone", "and a metric"],
            "`{title}`|{bare:.2f}|{validation:+.0%}|{arithmetic:+.0%}|{metric:+.0%}",
            [
                row
                | {"title": title}
                | {key: row[key] / row["bare"] - 1 for key in ("validation", "metric")}
                for title, row in recording.items()
            ],
        )
    if growth := results.get("growth"):
        yield "### Ten times the seeds, and ten times the examples\n\nWidth 16, 2 epochs."
        yield _table(
            ["seeds", "examples", "training, s", "first result, s", "peak memory, MB"],
            "{seeds}|{examples:,}|{train_seconds:.1f}|{total_seconds:.1f}|{peak_mb:,.0f}",
            growth,
        )
    if xor := results.get("xor"):
        yield "### 10,000 XOR networks\n\n2-3-2 with tanh, 2,000 steps each."
        yield _table(
            ["training with compilation, s", "table, s", "save, s", "load, s", "peak memory, MB"],
            "{train_seconds:.1f}|{table_seconds:.2f}|{save_seconds:.1f}|{load_seconds:.1f}|"
            "{peak_mb:,.0f}",
            [xor],
        )
    if precision := results.get("precision"):
        yield "### Precision\n\nEight seeds, the default optimizer."
        yield _table(
            [
                "data",
                "hidden layers",
                "epochs",
                "products",
                "test accuracy",
                "95% interval",
                "network-epochs/s",
            ],
            "{data}|{depth} × {width}|{epochs}|{name}|{accuracy:.2%}|{ci_low:.2%} to {ci_high:.2%}|"
            "{rate:.3g}",
            precision,
        )
    if commands := results.get("commands"):
        yield "### Whole commands\n\nWith imports, figures and the report."
        yield _table(
            ["command", "", "whole, s", "training, s", "the rest, s", "peak memory, MB"],
            "`nnprobe {words}`|{name}|{seconds:.2f}|{train_seconds:.1f}|{other_seconds:.1f}|"
            "{peak_mb:,.0f}",
            [
                row | {"words": words, "name": name}
                for words, checkouts in commands.items()
                for name, row in checkouts.items()
            ],
        )


def _overview(peers: dict[str, dict[str, Any]]) -> Iterator[str]:
    """How many times as fast nnprobe is as each peer, on every workload."""
    ours = {title: rows["nnprobe"]["rate"] for title, rows in peers.items() if "nnprobe" in rows}
    leads: dict[str, dict[str, float]] = {}
    for title, rate in ours.items():
        for name, row in peers[title].items():
            if name != "nnprobe":
                leads.setdefault(name, {})[title] = rate / row["rate"]
    rows = [
        [f"`{title}`", _figure(rate)]
        + [f"{lead[title]:.2f} ×" if title in lead else "" for lead in leads.values()]
        for title, rate in ours.items()
    ]
    means = [
        f"{statistics.geometric_mean(lead[kind] for kind in KINDS):.2f} ×"
        if set(KINDS) <= set(lead)
        else ""
        for lead in leads.values()
    ]
    if any(means):
        rows.append(["geometric mean, without `widths`, `cnn` and `rates`", "", *means])
    if rows:
        yield _grid(["workload", "network-epochs/s", *(f"against {n}" for n in leads)], rows)
    if {"rates", "seeds"} <= set(ours):
        yield f"`rates` trains at {ours['rates'] / ours['seeds']:.2f} times the rate of `seeds`."


def _against_the_best(peers: dict[str, dict[str, Any]]) -> Iterator[str]:
    """nnprobe beside each workload's fastest peer, and beside the rate of a large product."""
    rows, leads = [], {}
    for title, part in peers.items():
        others = {n: row for n, row in part["contenders"].items() if n != "baseline"}
        if (ours := others.pop("nnprobe", None)) is None:
            continue
        rate, cells = part["gflop"] / ours["train_seconds"], []
        for key in ("train_seconds", "total_seconds") if others else ():
            seconds, best = min((row[key], name) for name, row in others.items())
            leads.setdefault(key, {})[title] = lead = seconds / ours[key]
            cells.append(f"{lead:.2f} × {best}")
        share = f"{rate / part['product_rate']:.0%} of {part['product_rate']:.0f}"
        rows.append([f"`{title}`", *(cells or ["", ""]), f"{rate:.0f}", share])
    if set(RESEARCH) <= set(leads.get("train_seconds", ())):
        means = (statistics.geometric_mean(map(each.get, RESEARCH)) for each in leads.values())
        rows.append(
            ["geometric mean of the research models", *(f"{m:.2f} ×" for m in means), "", ""]
        )
    if rows:
        yield "### Against the best peer, and against a large float32 product"
        yield _grid(["workload", "warm", "whole call", "GFLOP/s in products", "share"], rows)


def _comparison(title: str, workload: dict[str, Any], scores: dict[str, Any]) -> Iterator[str]:
    yield (
        f"### `{title}`\n\n{workload['description']}; seeds: {workload['seeds']}; "
        f"epochs: {workload['epochs']:,}."
    )
    yield _table(
        ["", "network-epochs/s", "range", "first result, s", "peak memory, MB", "test loss"],
        "{name}|{rate}|{range}|{total_seconds:.1f}|{peak_mb:,.0f}|{loss:.3f}",
        [
            row | {"name": name, "rate": _figure(row["rate"]), "range": _range(row["rates"])}
            for name, row in scores.items()
        ],
    )
    measures = {
        "throughput": "train_seconds",
        "time to the first result": "total_seconds",
        "memory": "peak_mb",
    }
    if ours := scores.get("nnprobe"):
        losses = [
            f"on {measure} to {', '.join(ahead)}"
            for measure, key in measures.items()
            if (ahead := [name for name, row in scores.items() if row[key] < ours[key]])
        ]
        if losses:
            yield f"nnprobe loses {'; '.join(losses)}."


def _figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def _range(values: list[float]) -> str:
    return f"{_figure(min(values))}–{_figure(max(values))}" if values[1:] else "one round"


def _table(headings: list[str], row_format: str, rows: Iterable[dict[str, Any]]) -> str:
    return _grid(headings, [row_format.format(**row).split("|") for row in rows])


def _grid(headings: list[str], rows: list[list[str]]) -> str:
    cells = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _hardware(results: dict[str, Any]) -> str:
    hardware = results["hardware"]
    device = "" if hardware["device"] == "cpu" else f"{hardware['device']}, with "
    return f"{device}{hardware['cores']} cores of {hardware['processor']}"


def throughput(results: dict[str, Any]) -> Figure:
    """Throughput against the number of networks: warm, and with compilation and scoring."""
    figure = Figure((9, 3.9), layout="constrained")
    warm, cold = figure.subplots(1, 2, sharex=True, sharey=True)
    for (name, points), colour in zip(results["curve"].items(), COLOURS, strict=False):
        counts, rows = list(map(int, points)), points.values()
        style = {"color": colour, "marker": "o", "ms": 4, "lw": 2.4 if name == "nnprobe" else 1.2}
        warm.plot(counts, [row["rate"] for row in rows], label=name, **style)
        cold.plot(
            counts, [r["rate"] * r["train_seconds"] / r["total_seconds"] for r in rows], **style
        )
    ticks = sorted({int(count) for points in results["curve"].values() for count in points})
    for ax, title in ((warm, "Warm training"), (cold, "Two epochs, with compilation and scoring")):
        ax.set(xscale="log", yscale="log", xlabel="networks of width 16")
        ax.set_title(title, loc="left", fontsize=10)
        ax.set_xticks(ticks, map(str, ticks))
        ax.set_xticks([], minor=True)
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.set_yticks([], minor=True)
        ax.yaxis.set_major_formatter("{x:g}")
        ax.grid(color="#e4e7ec")
        ax.spines[["top", "right"]].set_visible(False)
    warm.set_ylabel("network-epochs per second")
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    figure.suptitle(f"{results['data']} on {_hardware(results)}", x=0.01, ha="left", fontsize=10)
    return figure
