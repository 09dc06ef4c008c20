"""Do a dictionary's features recur in other seeds more than the network's own units do?"""

import optax
from experiment import GREY, Experiment, band, page, run, ticks

import nnprobe as nnp

SITE, K = "Dense_1/input", 4


def main(ex: Experiment, data: str | None) -> None:
    digits, count = ex.digits(data), ex.size(8, 3)
    sweep = ex.train("seeds", digits, nnp.MLP(32), optax.adam(1e-3), seeds=count, epochs=10)
    x, sizes = digits.train.x, ex.size([16, 32, 128, 512], [16])
    units = ex.record_recurrence("recurrence (%), units", nnp.consensus(sweep, x).overall)
    figure = page(10.4, 3.5)
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.7))
    options = {"site": SITE, "k": K, "seeds": count, "steps": ex.size(4000, 1000)}
    for name, source in {"one network": sweep.network(seed=0), "other networks": sweep}.items():
        rows, nulls = [], []
        for size in sizes:
            found, where = nnp.dictionary(source, x, size=size, **options), f"{name}, size {size}"
            rows.append(ex.record_recurrence(f"recurrence (%), {where}", found.recurrence))
            nulls.append(ex.record_recurrence(f"null (%), {where}", found.recurrence.null))
            for measure in ("explained", "lost", "dead"):
                ex.record(f"{measure} (%), {where}", 100 * getattr(found, measure))
            if source is sweep and size == ex.size(32, 16):
                ex.record("accuracy (%)", 100 * sweep.members.test_accuracy)
                rebuilt = found.reconstructed().score(digits).members.test_accuracy
                ex.record(f"accuracy (%), reconstructed, size {size}", 100 * rebuilt)
                title = f"Strongest examples in one of the dictionaries of {size}"
                nnp.plot.dictionary(found, title=title, caption=False, ax=right)
        band(left, sizes, rows, label=f"features, {name}")
    band(left, sizes, nulls, color=GREY, label="random directions, other networks")
    band(left, sizes, [units] * len(sizes), label="units", marker="", linestyle="--", color="C2")
    left.set(xscale="log", xlabel="features in a dictionary", ylabel="recur, %", ylim=(0, 100))
    ticks(left.xaxis, sizes)
    left.legend(loc="upper right")
    nnp.plot.heading(left, "The share in any one other seed")
    ex.save("dictionary_features", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
