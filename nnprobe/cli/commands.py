"""The commands and their options."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import nnprobe as nnp
from nnprobe.cli import painter
from nnprobe.cli.modules import alternatives

app = typer.Typer(
    help="Train many small networks at once, and see what holds across seeds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_OPTIMIZERS = (
    "adam (default: plain Adam), adam_l2, sgd, momentum, adamw, rmsprop, adagrad, lion, muon."
)
_MODELS = (
    "mlp (default), linear, cnn, transformer (default for tokens), or your own as "
    "package.module:Class."
)

Run = Annotated[Path, Argument(metavar="DIR", help="A run's folder.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"nnprobe {nnp.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Only ``--version`` comes before the command."""


def _text(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether a table names its columns.", show_default=False),
]
Encoding = Annotated[
    str | None, _text("NAME", "A table's or a text's encoding (utf-8), such as cp1252.")
]
Sheet = Annotated[str | None, _text("NAME", "An Excel file's sheet.")]
Module = Annotated[str | None, _text("LIST", "The run's own modules, as package.module:Class.")]
Decimal = Annotated[str | None, _text("MARK", "A table's decimal mark: . or ,")]


@app.command()
def train(
    command: typer.Context,
    out: Annotated[Path, _text("DIR", "The run's folder. The same command carries on in it.")],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help="A name (mnist-5k) or a path.", show_default=False),
    ] = None,
    text: Annotated[
        Path | None, _text("FILE", "In place of DATA, learn a text's next character.")
    ] = None,
    context: Annotated[
        int | None, _text("N", "Tokens in a sequence: 64 of a text, 16 of repeated-tokens.")
    ] = None,
    model: Annotated[str | None, _text("LIST", _MODELS)] = None,
    width: Annotated[
        str | None, _text("LIST", "Units (32, or 64 in a transformer), or a CNN's filters (8).")
    ] = None,
    depth: Annotated[
        str | None, _text("LIST", "Hidden layers (1), convolutions (2) or blocks (2).")
    ] = None,
    heads: Annotated[str | None, _text("LIST", "Heads in a transformer's block (4).")] = None,
    activation: Annotated[
        str | None,
        _text(
            "LIST", "relu (default), gelu (a transformer's), sigmoid, tanh, silu, leaky_relu, step."
        ),
    ] = None,
    optimizer: Annotated[str, _text("LIST", _OPTIMIZERS)] = "adam",
    learning_rate: Annotated[str | None, _text("LIST", "1e-3 for adam, 0.1 for sgd.")] = None,
    l2: Annotated[str | None, _text("LIST", "L2 weight: 0, or 1e-3 for adam_l2.")] = None,
    loss: Annotated[
        str | None, _text("LIST", "cross_entropy, squared_error, absolute_error, perceptron.")
    ] = None,
    class_weight: Annotated[str | None, _text("NAME", "balanced, for rare classes.")] = None,
    metrics: Annotated[
        str | None, _text("LIST", "Also record auc, balanced_accuracy, f1, calibration_error.")
    ] = None,
    monitor: Annotated[str | None, _text("METRIC", "What stops and chooses, such as auc.")] = None,
    scaling: Annotated[str | None, _text("NAME", "unit, standard or none.")] = None,
    seeds: Annotated[int, _text("N", "Train the seeds 0 to N-1 (8).")] = 8,
    epochs: Annotated[int | None, _text("N", "10, or enough for 2,000 steps.")] = None,
    steps: Annotated[str | None, _text("LIST", "Updates, in place of --epochs.")] = None,
    patience: Annotated[
        str | None, _text("LIST", "Stop after so many checks without a better validation loss.")
    ] = None,
    batch_size: Annotated[str, _text("LIST", "Examples in a step (128), or full.")] = "128",
    train_size: Annotated[str | None, _text("LIST", "Train on so many examples.")] = None,
    label_noise: Annotated[
        str | None, _text("LIST", "The share of training labels drawn again, from 0 to 1.")
    ] = None,
    shift: Annotated[str | None, _text("LIST", "Move training images by up to N pixels.")] = None,
    snapshots: Annotated[
        str | None,
        _text("LIST", "Steps to keep weights at, or log, epochs, none, auto (a few if cheap)."),
    ] = None,
    chunk_size: Annotated[int | None, _text("N", "Networks in one compiled call.")] = None,
    validation: Annotated[float | None, _text("SHARE", "The share held out (0.1).")] = None,
    precision: Annotated[str, _text("NAME", "float32, tensorfloat32 or bfloat16.")] = "float32",
    label: Annotated[
        list[str] | None, _text("COLUMN", "A table's label: a name, a number or 13-16. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _text("COLUMN", "A column to leave out. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None, _text("COLUMN", "A feature that would be left out. Repeatable.")
    ] = None,
    group: Annotated[str | None, _text("COLUMN", "Rows alike in it stay in one split.")] = None,
    test: Annotated[str | None, _text("FILE", "A second table, with the test rows.")] = None,
    missing: Annotated[
        list[str] | None, _text("WORD", "A missing value, in place of NA and ?. Repeatable.")
    ] = None,
    spellings: Annotated[
        str | None, _text("NAME", "merge or keep words that differ only in letter case.")
    ] = None,
    header: Header = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    task: Annotated[str | None, _text("NAME", "classification or regression.")] = None,
    split_copies: Annotated[
        bool, Option("--split-copies", help="Split equal examples like any others.")
    ] = False,
    resize: Annotated[str | None, _text("SIZE", "Resize images: 32, or 24x32 (h x w).")] = None,
    size: Annotated[int | None, _text("N", "Points in a two-input set.")] = None,
    noise: Annotated[float | None, _text("AMOUNT", "Noise in a two-input set.")] = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share the work with the job's other processes.")
    ] = False,
    coordinator: Annotated[str | None, _text("HOST:PORT", "Process 0, outside Slurm.")] = None,
    processes: Annotated[int | None, _text("N", "How many processes, outside Slurm.")] = None,
    process_id: Annotated[int | None, _text("I", "This process's number, from 0.")] = None,
) -> None:
    """Train a sweep, and write its tables, figures and report.

    A LIST has commas between its values, as in --width 8,32,128. Every combination is trained.
    """
    is_alone = not distributed and processes is None
    paint = command.with_resource(painter.running(is_wanted=is_alone))  # Before the slow imports.
    from nnprobe.cli import grids, outputs
    from nnprobe.cli.description import describe

    cluster = {"coordinator_address": coordinator, "num_processes": processes}
    cluster = {k: v for k, v in {**cluster, "process_id": process_id}.items() if v is not None}
    settings: dict[str, Any] = {
        "optimizer": grids.optimizers(
            _names("optimizer", optimizer),
            learning_rate=_values("learning-rate", learning_rate, float),
            l2=_values("l2", l2, float),
        ),
        "batch_size": grids.axis(_values("batch-size", batch_size, _batch_size)),
        "loss": grids.axis(_names("loss", loss)),
        "steps": grids.axis(_values("steps", steps, int)),
        "patience": grids.axis(_values("patience", patience, int)),
    }
    if shift is not None:
        settings["augment"] = nnp.grid(nnp.augmentation, shift=_values("shift", shift, int))
    sizes = _values("train-size", train_size, int)
    shares = _values("label-noise", label_noise, float)
    if text is not None and (data is not None or task is not None):
        raise nnp.NnprobeError("--text names the data and its task. Leave DATA and --task out.")
    if epochs is not None and steps is not None:
        raise nnp.NnprobeError("Give either --epochs or --steps.")
    if validation is not None and (sizes or shares):
        raise nnp.NnprobeError(
            "--train-size and --label-noise use the data's default validation rows, so that all "
            "their sets share them. Leave --validation out."
        )
    sides = _values("resize", resize and resize.lower().replace("x", ","), int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nnp.DataWarning)  # The description has these notes.
        dataset = nnp.load_dataset(
            text or ("mnist-5k" if data is None else data),
            context=context,
            label=grids.axis(label or []),
            ignore=ignore or None,
            keep=keep or None,
            group=group,
            test=test,
            missing=missing or None,
            spellings=spellings,
            header=header,
            encoding=encoding,
            sheet=sheet,
            decimal=decimal,
            task="tokens" if text else task,
            split_copies=split_copies or None,
            resize=grids.axis(sides),
            size=size,
            noise=noise,
        )
    if model is None:
        has_tokens = dataset.task == "tokens" or dataset.source == "modular-addition"
        model = "transformer" if has_tokens else "mlp"
    settings["model"] = grids.models(
        [name.strip() for name in model.split(",")],
        width=_values("width", width, int),
        depth=_values("depth", depth, int),
        heads=_values("heads", heads, int),
        activation=_names("activation", activation),
    )
    settings["snapshots"] = _snapshots(snapshots, dataset.input_shape)
    print(describe(dataset), file=sys.stderr)
    try:
        with outputs.importing_ahead():
            sweep = nnp.train(
                _variants(dataset, sizes, shares),
                **settings,
                seeds=seeds,
                epochs=epochs,
                class_weight=class_weight and class_weight.lower(),
                metrics=_names("metrics", metrics) or None,
                monitor=monitor and _names("monitor", monitor)[0],
                scaling=scaling and scaling.lower(),
                validation=validation,
                chunk_size=chunk_size,
                precision=precision.lower(),
                distributed=cluster or distributed,
                out=out,
            )
    except KeyboardInterrupt:
        print("Stopped. The same command carries on from the last save.", file=sys.stderr)
        raise typer.Exit(130) from None
    if outputs.is_first_process():
        print(outputs.summary(sweep, dataset), flush=True)
        if (sweep.members.status != "ok").any():
            print("Some members diverged. A lower --learning-rate may cure that.", file=sys.stderr)
        outputs.write(sweep, dataset, out, paint)


@app.command()
def report(
    command: typer.Context,
    run: Run,
    data: Annotated[str | None, _text("DATA", "Where the run's data is, if it moved.")] = None,
    model: Module = None,
) -> None:
    """Write a run's figures and report again."""
    paint = command.with_resource(painter.running())
    from nnprobe.cli import outputs

    sweep = nnp.load(run, model=alternatives(model))
    outputs.write(sweep, outputs.data_of(sweep, data), run, paint)


@app.command()
def predict(
    run: Run,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Image files, or tables.")],
    out: Annotated[Path | None, _text("FILE", "Write the answers here, as CSV.")] = None,
    model: Module = None,
    header: Header = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Answer for images or a table's rows, by the vote of the best configuration's seeds."""
    from nnprobe.cli import voting
    from nnprobe.data.readers.table_files import Format

    given = Format(header=header, decimal=decimal, encoding=encoding, sheet=sheet)
    voting.predict(nnp.load(run, model=alternatives(model)), files, given, out and out.expanduser())


def _variants(data: "nnp.Dataset", sizes: list[int], shares: list[float]) -> Any:
    """The data, or a grid of its subsets and noisy copies."""

    def variant(train_size: int | None = None, label_noise: float | None = None) -> "nnp.Dataset":
        part = data if train_size is None else data.subset(train_size)
        return part if label_noise is None else part.with_label_noise(label_noise)

    axes = {name: v for name, v in (("train_size", sizes), ("label_noise", shares)) if v}
    return nnp.grid(variant, **axes) if axes else data


def _snapshots(text: str | None, input_shape: tuple[int, ...]) -> list[int] | str | None:
    if text is None:  # Networks with two inputs are tiny, and their boundary makes a film.
        return "log" if input_shape == (2,) else "auto"
    if (name := text.strip().lower()) in ("log", "epochs", "auto", "none"):
        return None if name == "none" else name
    return _values("snapshots", text, _step)


def _batch_size(text: str) -> int | str:
    return text if text == "full" else int(text)


def _step(text: str) -> int:
    return int(text)


_WANTED: dict[Callable[[str], Any], str] = {
    str: "names",
    int: "whole numbers",
    float: "numbers such as 0.001",
    _batch_size: "whole numbers or full",
    _step: "log, epochs, auto, none, or steps",
}


def _names(option: str, text: str | None) -> list[str]:
    return [name.replace("-", "_") for name in _values(option, text)]


def _values(option: str, text: str | None, kind: Callable[[str], Any] = str) -> list[Any]:
    """The items of a comma-separated list."""
    if text is None:
        return []
    try:
        values = [kind(item.strip().lower()) for item in text.split(",") if item.strip()]
    except ValueError:
        values = []
    decimal_comma = kind is float and any(
        item.strip()[:1] == "0" and item.strip()[1:2].isdigit() for item in text.split(",")
    )
    if not values or decimal_comma:
        raise nnp.NnprobeError(
            f"--{option} takes {_WANTED[kind]} with commas between, not {text!r}."
        )
    return values
