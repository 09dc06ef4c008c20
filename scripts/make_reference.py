"""Write docs/reference.md from the docstrings of the public names and the command's help."""

import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main

import nnprobe as nnp
from nnprobe.cli import app

PATH = Path(__file__).parents[1] / "docs" / "reference.md"
# A name's section follows from the start of its module's path. The first match counts.
SECTIONS = {
    "Data": ("data",),
    "Models and sites": ("models",),
    "Training": ("trainer", "training", "planning", "results.grid"),
    "Results": ("results",),
    "Figures": ("plot",),
    "Pages": ("reporting", "teaching"),
    "Pure functions": ("functional",),
    "Errors": ("errors",),
    "Probes": ("",),
}
ORDER = [*list(SECTIONS)[:4], "Probes", *list(SECTIONS)[4:-1]]
OPENING = """# Reference

Every public name under `import nnprobe as nnp`, and every option of the command. `help()` shows the
same text with an example. `make reference` writes this page from the docstrings.
"""


def reference() -> str:
    """The whole page."""
    sections: dict[str, list[str]] = {name: [] for name in ORDER}
    for name, value in _public_names():
        module = "functional" if name.startswith("functional.") else value.__module__
        path = module.removeprefix("nnprobe.")
        section = next(title for title, starts in SECTIONS.items() if path.startswith(starts))
        sections[section] += _entry(name, value)
    sections["Command line"] = list(_commands())
    links = " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in sections)
    parts = [part for title, entries in sections.items() for part in (f"## {title}", *entries)]
    return "\n\n".join([OPENING.strip(), links, *parts]) + "\n"


def _public_names() -> Iterator[tuple[str, Any]]:
    """By module, so that a function and its result's class stand together."""
    found = [(name, getattr(nnp, name)) for name in nnp.__all__]
    found += [(f"plot.{name}", value) for name, value in vars(nnp.plot).items()]
    found += [(f"functional.{n}", getattr(nnp.functional, n)) for n in nnp.functional.__all__]
    documented = [(n, v) for n, v in found if callable(v) and not n.split(".")[-1].startswith("_")]
    yield from sorted(documented, key=lambda p: (p[1].__module__, inspect.isclass(p[1]), p[0]))


def _entry(name: str, value: Any) -> Iterator[str]:
    if not inspect.isclass(value):
        yield from (f"### `{name}`", f"`{name}{_signature(value)}`", *_described(value))
        return
    yield f"### `{name}`"
    if "Args:" in (value.__doc__ or ""):
        yield f"`{name}{_signature(value)}`"
    yield from _described(value)
    ours = [cls for cls in value.__mro__[::-1] if cls.__module__.startswith("nnprobe.")]
    members = {n: member for cls in ours for n, member in vars(cls).items() if n[0] != "_"}
    properties, methods = [], []
    for member, found in members.items():
        text = inspect.cleandoc(getattr(found, "__func__", found).__doc__ or "")
        if type(found).__name__.endswith("property") and text:
            properties.append(f"- `{member}`: {_inline(text.split(chr(10) * 2)[0])}")
        elif "Example:\n" in text:  # The other methods serve nnprobe itself.
            method = getattr(value, member)
            methods += [f"#### `{name}.{member}`", f"`{member}{_signature(method)}`"]
            methods += _described(method)
    yield from ["\n".join(properties)] * bool(properties) + methods


def _signature(function: Any) -> str:
    """Without annotations, which the text explains, and without Flax's own arguments."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", "parent", "name", "initialiser")
        or parameter.default is parameter.empty
    ]
    text = str(inspect.Signature([each for each in parameters if each.name != "self"]))
    return re.sub(r"<[^<>]*>", "...", text)


def _described(value: Any) -> Iterator[str]:
    """A docstring's paragraphs and lists, without its example."""
    text = (inspect.getdoc(value) or "").partition("\nExample:")[0]
    opening, *sections = re.split(r"^(Args|Attributes|Returns|Raises):\n", text, flags=re.M)
    yield from map(_inline, opening.strip().split("\n\n"))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(body).strip()
        if title in ("Returns", "Raises"):
            yield f"{title}: {_inline(body)}"
            continue
        items = (item.partition(":") for item in re.split(r"\n(?=\S)", body))
        yield "\n".join(f"- `{name}`: {_with_sublist(meaning)}" for name, _, meaning in items)


def _with_sublist(text: str) -> str:
    return "\n  - ".join(map(_inline, re.split(r"\n\s+- ", text)))


def _inline(text: str) -> str:
    return " ".join(text.replace("``", "`").split())


def _commands() -> Iterator[str]:
    yield (
        "`python -m nnprobe` is the same program. Results go to standard output and progress to "
        "standard error. Bad input gets a short message and a non-zero status."
    )
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"### `nnprobe {name}`", *map(_inline, command.help.split("\n\n")))
        flags = {
            each: [*each.opts, *each.secondary_opts] if each.opts[0].startswith("-") else []
            for each in command.params
        }
        yield "\n".join(
            f"- `{' '.join(filter(None, [', '.join(names), each.metavar]))}`: {each.help}"
            for each, names in flags.items()
        )


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else PATH).write_text(reference(), "utf-8")
