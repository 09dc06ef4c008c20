"""One neuron draws one line, and never solves XOR. How often does a hidden layer?"""

import itertools

import numpy as np
import optax
from experiment import LABEL_HELP, Experiment, page, points, run

import nnprobe as nnp

SHOWN_WIDTH = 2


def moves(net: nnp.Network, x: np.ndarray) -> list[int]:
    """The steps at which the line passes between the points in a new way. Else the first ones."""
    answers = {step: tuple(net.at(step).predict(x)) for step in net.steps}
    cutting = [step for step in net.steps if len(set(answers[step])) > 1]
    found = [next(same) for _, same in itertools.groupby(cutting, answers.get)]
    return found if len(found) >= 5 else net.steps


def main(ex: Experiment, data: str | None, label: str | None) -> None:
    problem, seeds = points(data or "xor", label=label), ex.size(1000, 50)
    models = {str(n): nnp.MLP(n, activation="tanh", outputs=1) for n in ex.size([2, 3, 4, 8], [2])}
    steps = ex.size([*range(0, 60, 3), 80, 120, 200, 400, 1000], [0, 12, 24, 36, 200])
    sweep = ex.train(
        "widths",
        problem,
        {"none": nnp.MLP(depth=0, outputs=1), **models},
        optax.adam(0.1),
        seeds=seeds,
        epochs=steps[-1],
        snapshots=steps,
    )
    figure = page(8.0, 6.3)
    charts, descending, wobbling = figure.subfigures(3, height_ratios=(1.25, 1, 1))
    success, mistakes = charts.subplots(1, 2)
    for name, members in sweep.members.groupby("model", sort=False):
        solved = members.train_accuracy == 1
        row = ex.record_share(f"seeds that succeed (%), hidden units: {name}", solved)
        share, low, high = row.mean, row.ci_low, row.ci_high
        bar = success.bar(name, share, 0.6, color="C0", yerr=[[share - low], [high - share]])
        success.bar_label(bar, [f"{share:.1f}%"], padding=2)
    success.set(xlabel="hidden units", ylabel="seeds (%)", ylim=(0, 112))
    nnp.plot.heading(success, f"How many of {seeds:,} seeds succeed", "With 95% intervals.")

    rule = {}
    for name, examples in (("and", points("and")), (data or "xor", problem)):
        rule[name] = ex.train(
            "rule" if examples is problem else "rule-and",
            examples,
            nnp.MLP(depth=0, outputs=1, init="uniform"),
            optax.sgd(0.25),
            loss="perceptron",
            output="step",
            batch_size=1,
            seeds=seeds,
            epochs=100,
            snapshots=range(360, ex.size(401, 365)),
        )
        right = rule[name].history.pivot(index="epoch", columns="seed", values="train_accuracy")
        restless = right.iloc[-1] < 1
        ex.record_share(f"Rosenblatt's rule still errs in epoch 100 (%), {name}", restless)
        mistakes.plot(100 * (right < 1).mean(axis=1), label=name)
    mistakes.set(xlabel="epoch", ylabel="seeds that still err (%)")
    mistakes.legend(loc="center right")
    nnp.plot.heading(mistakes, "Rosenblatt's rule", "It stops only when every answer is right.")

    narrow = sweep.select(model=str(SHOWN_WIDTH))
    winner = narrow.network(seed=int(narrow.members.seed[narrow.members.train_accuracy.idxmax()]))
    neuron = rule[data or "xor"].network(seed=0)
    films = {
        "hidden_layer": (descending, winner, "Two hidden units find two lines (dashed)"),
        "rosenblatt": (wobbling, neuron, "One neuron under Rosenblatt's rule, after 90 epochs"),
    }
    for name, (row, net, title) in films.items():
        film = nnp.replay(net, nnp.boundary, *problem.train, resolution=100)
        nnp.plot.animation(film, dpi=60).save(ex.out / f"{name}.gif")
        shown = moves(net, problem.train.x) if net is neuron else [0, 12, 24, 36, 200]
        for ax, step in zip(row.subplots(1, 5), shown, strict=False):
            nnp.plot.boundary(film.frames[step], legend=False, title="", ax=ax)
            ax.set(xticks=[], yticks=[], ylabel="", xlabel=f"step {step}")
        row.suptitle(title, x=0.01, ha="left", weight="bold")
    ex.save("perceptron", figure)


if __name__ == "__main__":
    run(main, data="two inputs and two classes, by name or path (default: xor)", label=LABEL_HELP)
