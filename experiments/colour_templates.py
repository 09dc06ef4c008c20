"""A linear classifier and a 3072-10-10 network on CIFAR-10: is there blue around the ships?"""

import numpy as np
from experiment import Experiment, cosine_adam_l2, page, require, run, strip

import nnprobe as nnp

BORDER = 4  # pixels


def blueness(weights: np.ndarray) -> np.ndarray:
    """Blue less red weight around each template's edge, in standard deviations of all weights."""
    edge = np.ones(weights.shape[1:3], bool)
    edge[BORDER:-BORDER, BORDER:-BORDER] = False
    return (weights[..., 2] - weights[..., 0])[:, edge].mean(1) / weights.std()


def main(ex: Experiment, data: str | None) -> None:
    photos = ex.photos(data)
    require(photos.input_shape[2] == 3, "colour images", photos)
    recipes = {
        "linear": (nnp.MLP(depth=0), 1e-3, 0.4),
        "hidden": (nnp.MLP(10, activation="sigmoid"), 1e-3, 6e-3),
    }
    sweeps = {}
    for name, (model, learning_rate, l2) in recipes.items():
        optimizer = nnp.grid(cosine_adam_l2, learning_rate=learning_rate, l2=l2)
        sweep = sweeps[name] = ex.train(
            name, photos, model, optimizer, seeds=ex.size(12, 2), epochs=ex.size(20, 2)
        )
        accuracy = 100 * sweep.members.test_accuracy
        ex.record(f"test accuracy (%), {name}", accuracy, 37 if name == "hidden" else np.nan)
        ex.save(f"confusion_{name}", nnp.plot.confusion(nnp.confusion(sweep, *photos.test)))

    weights = np.stack([nnp.templates(net).weights for net in sweeps["linear"]])
    blue = np.array([blueness(each) for each in weights])
    for label in np.argsort(-blue.mean(0)):
        ex.record(f"blue around the template, {photos.classes[label]}", blue[:, label])

    figure = page(7.4, 2.5)
    top, bottom = figure.subplots(2)
    strip(top, weights.mean(0), photos.classes)
    note = "Mid-grey is zero; each channel brightens with its own weight."
    nnp.plot.heading(top, f"Linear: each class's template, over {len(weights)} seeds", note)
    hidden = nnp.readout(sweeps["hidden"].network(seed=0))
    strip(bottom, hidden.templates.weights, [photos.classes[n] for n in hidden.bars.argmax(0)])
    nnp.plot.heading(bottom, "Ten hidden units of seed 0, each over the class it favours most")
    ex.save("colour_templates", figure)
    ex.save("filters", nnp.plot.readout(hidden))


if __name__ == "__main__":
    run(main, data="colour images by name or path (default: cifar10)")
