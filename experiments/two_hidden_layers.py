"""3Blue1Brown's 784-16-16-10 network: do its layers find edges, then loops?"""

import itertools

import numpy as np
from experiment import Experiment, cosine_adam_l2, page, run, strip

import nnprobe as nnp

ACTIVATIONS = ["sigmoid", "relu"]
LOSSES = {"squared_error": "sigmoid", "cross_entropy": "softmax"}  # Each with its usual outputs.
RATES = [1e-3, 3e-3, 1e-2, 3e-2]  # Each recipe gets the one that suits it on validation data.
SURE = 0.9


def main(ex: Experiment, data: str | None) -> None:
    digits = ex.digits(data)
    models = nnp.grid(nnp.MLP, width=16, depth=2, activation=ACTIVATIONS)
    optimizers = nnp.grid(cosine_adam_l2, learning_rate=ex.size(RATES, [1e-2]), l2=1e-5)
    size = {"seeds": ex.size(8, 2), "epochs": ex.size(15, 10)}
    sweeps = {
        loss: ex.train(loss, digits, models, optimizers, loss=loss, output=output, **size)
        for loss, output in LOSSES.items()
    }
    tried = nnp.concat(sweeps, "loss")
    ex.record("parameters", tried.members.parameters[0], published=13_002)
    noise = np.random.default_rng(0).integers(0, 256, (1000, *digits.input_shape), np.uint8)
    chosen = {}
    for activation, loss in itertools.product(ACTIVATIONS, LOSSES):
        sweep = tried.select(activation=activation, loss=loss).best_configuration()
        chosen[activation, loss], name = sweep, f"{activation}, {loss}"
        published = 96 if (activation, loss) == ("sigmoid", "squared_error") else np.nan
        ex.record(f"test accuracy (%), {name}", 100 * sweep.members.test_accuracy, published)
        sure = [np.mean(net.probabilities(noise).max(1) > SURE) for net in sweep]
        ex.record(f"noise with an output above {SURE} (%), {name}", 100 * np.array(sure))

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

    figure = page(7.4, 2.6)
    ax, outputs = figure.subplots(), [net.probabilities(noise[:10]) for net in original]
    answers = [
        "\n".join(f"{digits.classes[o[n].argmax()]}: {o[n].max():.2f}" for o in outputs)
        for n in range(10)
    ]
    strip(ax, noise[:10], answers, signed=False)
    note = "Under each image, a line for each seed: its answer, and that output unit's value."
    nnp.plot.heading(ax, "What sigmoid networks trained on squared error make of noise", note)
    ex.save("noise", figure)


if __name__ == "__main__":
    run(main, data="images by name or path (default: mnist)")
