"""A 2-3-1 network against one neuron, on two-input data and on the 16 Boolean functions."""

from pathlib import Path

import optax
from experiment import LABEL_HELP, Experiment, page, points, run

import nnprobe as nnp

MODELS = {
    "one neuron": nnp.MLP(depth=0, outputs=1, init="uniform"),
    "2-3-1": nnp.MLP(3, activation="sigmoid", outputs=1, init="uniform"),
}
SETS = {"linear": {}, "xor": {"size": 500}, "circle": {}, "spiral": {}, "random": {"size": 20}}
SUCCESS = 0.99  # The share of the training points that must be right.


def train(ex: Experiment, name: str, data: nnp.Dataset, models: dict) -> nnp.Sweep:
    """Each step sees every point, so that seeds differ in their starting weights alone."""
    settings = {"seeds": ex.size(200, 8), "epochs": ex.size(1000, 300), "validation": 0}
    return ex.train(name, data, models, optax.adam(0.1), batch_size=len(data.train.y), **settings)


def boolean_functions(ex: Experiment) -> None:
    """Count the truth tables that any seed gets wholly right."""
    models = ex.size(MODELS, {"one neuron": MODELS["one neuron"]})
    solved = {model: [] for model in models}
    for name in nnp.BOOLEAN_FUNCTIONS:
        members = train(ex, f"boolean-{name}", nnp.load_dataset(name), models).members
        for model, group in members.groupby("model"):
            solved[model].append((group.train_accuracy == 1).any())
            if (group.train_accuracy < 1).any():
                ex.record_share(f"success (%), table of {name}, {model}", group.train_accuracy == 1)
    for model, functions in solved.items():
        ex.record(f"Boolean functions solved, {model}", sum(functions))


def main(ex: Experiment, data: str | None, label: str | None) -> None:
    sources = {data: {"label": label}} if data else ex.size(SETS, {"circle": {}})
    figure = page(0.5 + 1.6 * len(sources), 5.5)
    grid = figure.subplots(3, len(sources), squeeze=False)
    for (source, options), column in zip(sources.items(), grid.T, strict=True):
        name, problem = Path(source).stem, points(source, **options)
        sweep, shown = train(ex, name, problem, MODELS), []
        for model, members in sweep.members.groupby("model", sort=False):
            succeeds = members.train_accuracy >= SUCCESS
            share = ex.record_share(f"success (%), {name}, {model}", succeeds).mean
            ex.record(f"test accuracy (%), {name}, {model}", 100 * members.test_accuracy)
            ranked = members.sort_values(["train_accuracy", "train_loss"], ascending=[False, True])
            shown.append((model, ranked.iloc[0], f"{share:.3g}% of seeds succeed"))
        shown.append((model, ranked.iloc[-1], ""))
        for ax, (model, member, note) in zip(column, shown, strict=True):
            net = sweep.network(model=model, seed=member.seed)
            title = name if ax is column[0] else ""
            nnp.plot.boundary(nnp.boundary(net, *problem.train), legend=False, title=title, ax=ax)
            label = f"{member.train_accuracy:.0%} of points right\n{note}".strip()
            ax.set(xticks=[], yticks=[], xlabel=label, ylabel="")
        if data or name == "circle":
            way = nnp.trace(
                sweep.network(model="2-3-1", seed=ranked.seed.iloc[0]), problem.test.x[0]
            )
            ex.save("calculation", nnp.plot.diagram(way))
            way.table.to_csv(ex.out / "calculation.csv", index=False)
    rows = ("one neuron, best seed", "2-3-1, best seed", "2-3-1, worst seed")
    for ax, row in zip(grid[:, 0], rows, strict=True):
        ax.set_ylabel(row, weight="bold")
    ex.save("two_inputs", figure)
    if not data:
        boolean_functions(ex)


if __name__ == "__main__":
    run(
        main,
        data="two inputs and two classes, by name or path (default: the built-in sets)",
        label=LABEL_HELP,
    )
