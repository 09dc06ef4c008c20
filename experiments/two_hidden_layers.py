"""3Blue1Brown's 784-16-16-10 network: do its layers find edges, then loops?"""

import itertools

import numpy as np
from experiment import Experiment, cosine_adam_l2, page, run, strip
from matplotlib.figure import Figure

import nnprobe as nnp

ACTIVATIONS = ["sigmoid", "relu"]
LOSSES = {"squared_error": "sigmoid", "cross_entropy": "softmax"}  # Each with its usual outputs.
RATES = [1e-3, 3e-3, 1e-2, 3e-2]  # Each recipe gets the one that suits it on validation data.
SURE = 0.9


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    models = nnp.grid(nnp.MLP, width=16, depth=2, activation=ACTIVATIONS)
    optimizers = nnp.grid(cosine_adam_l2, learning_rate=ex.size(RATES, [1e-2]), l2=1e-5)
    recipes = {
        loss: {"loss": loss, "output": output, "epochs": ex.size(15, 10)}
        for loss, output in LOSSES.items()
    }
    sweeps = {
        loss: ex.train(loss, digits, models, optimizers, seeds=ex.size(8, 2), **recipe)
        for loss, recipe in recipes.items()
    }
    tried = nnp.concat(sweeps, "loss")
    ex.record("parameters", tried.members.parameters[0], published=13_002)
    noise = np.random.default_rng(0).integers(0, 256, (1000, *digits.input_shape), np.uint8)
    chosen, sure = {}, {}
    for activation, loss in itertools.product(ACTIVATIONS, LOSSES):
        best = tried.select(activation=activation, loss=loss).best_configuration()
        model, rate = nnp.MLP(16, depth=2, activation=activation), best.members.learning_rate[0]
        optimizer = nnp.grid(cosine_adam_l2, learning_rate=rate, l2=1e-5)
        settings = {"seeds": ex.size(64, 2), **recipes[loss]}
        sweep = ex.train(f"{activation}-{loss}", digits, model, optimizer, **settings)
        chosen[activation, loss], name = sweep, f"{activation}, {loss}"
        ex.record(f"learning rate, {name}", rate)
        published = 96 if (activation, loss) == ("sigmoid", "squared_error") else np.nan
        ex.record(f"test accuracy (%), {name}", 100 * sweep.members.test_accuracy, published)
        sure[name] = [100 * np.mean(net.probabilities(noise).max(1) > SURE) for net in sweep]
        ex.record(f"noise with an output above {SURE} (%), {name}", sure[name])

    original = chosen["sigmoid", "squared_error"]
    for change in list(chosen)[1:]:
        paired = nnp.compare(chosen[change], original)
        ex.record(
            f"gain over the original (points), {', '.join(change)}", 100 * (paired.a - paired.b)
        )
    ex.save("accuracy", nnp.plot.accuracy(tried, "learning_rate"))

    net = original.network(seed=0)
    for layer in (0, 1):
        found = nnp.consensus(original, digits.test.x, layer=layer)
        ex.record_recurrence(f"recurrence (%), layer {layer + 1}", found.overall)
        ex.record_recurrence(f"recurrence (%), layer {layer + 1}, rotated", found.overall_rotated)
        responses = nnp.responses(net, digits.test.x, layer=layer, k=5)
        ex.save(f"layer_{layer + 1}", nnp.plot.responses(responses))
    ex.save("diagram", nnp.plot.diagram(nnp.trace(net, digits.test.x[0])))
    ex.save("noise", draw_noise(noise[:10], list(original)[:4], sure))


def draw_noise(noise: np.ndarray, nets: list[nnp.Network], sure: dict[str, list[float]]) -> Figure:
    """A few seeds' answers to noise, above each seed's share of confident answers."""
    figure = page(7.4, 4.4)
    top, bottom = (part.subplots() for part in figure.subfigures(2, height_ratios=(1, 1.2)))
    outputs = [net.probabilities(noise) for net in nets]
    answers = [
        "\n".join(f"{nets[0].classes[o[n].argmax()]}: {o[n].max():.2f}" for o in outputs)
        for n in range(len(noise))
    ]
    strip(top, noise, answers, signed=False)
    note = f"Under each image, a line for each of {len(nets)} seeds: its answer, and that output."
    nnp.plot.heading(top, "What sigmoid networks trained on squared error make of noise", note)
    for row, shares in enumerate(sure.values()):
        bottom.plot(
            shares, row + np.linspace(-0.25, 0.25, len(shares)), "o", markersize=3, alpha=0.6
        )
    bottom.set_yticks(range(len(sure)), [name.replace("_", " ") for name in sure])
    bottom.set(xlabel=f"noise images with an output above {SURE} (%)", xlim=(-2, 102))
    bottom.invert_yaxis()
    nnp.plot.heading(bottom, "Confidence in noise depends on the seed", "A dot for each seed.")
    return figure


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
