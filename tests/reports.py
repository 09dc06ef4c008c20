"""A report open in the browser, and sweeps with chosen scores to write reports of."""

import ast
import dataclasses
import json
import re

import numpy as np
from planted import stack_of

import nnprobe as nnp
from nnprobe.results.holdout import TestSet

PHONE = {"viewport": {"width": 390, "height": 740}}
SETTLED = """async () => {
  const end = performance.now() + 60000;
  do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  while (!document.querySelector('main[aria-busy="false"]') && performance.now() < end);
  if (performance.now() >= end) throw new Error("The page was not drawn.");
}"""


def planted(networks, data, *, scores=None, history=None, **members):
    """Classifiers as one configuration, with chosen scores in place of measured ones."""
    stack, settings = nnp.Sweep.from_networks(networks).stacks[0], None
    count = len(networks)
    usual = dict.fromkeys(("train_loss", "train_accuracy", "test_accuracy"), np.full(count, 0.5))
    arrays = {name: np.asarray(values) for name, values in members.items()}
    arrays["scores"] = {name: np.array(v, float) for name, v in (usual | (scores or {})).items()}
    arrays["history"] = {name: np.array(v, float) for name, v in (history or {}).items()}
    if history:
        settings = stack_of(networks[:1]).settings
        source = dataclasses.replace(settings.data, source=data.source)
        steps = len(next(iter(history.values()))[0])
        settings = settings.replace(
            data=source, steps=steps, every=1, steps_per_epoch=1, start="given"
        )
    members = stack.members._replace(**arrays)
    return nnp.Sweep([stack.replace(members=members, settings=settings, test_set=TestSet.of(data))])


def grid_of(points):
    """A sweep from ``(coordinates, configuration)`` pairs."""
    return nnp.Sweep([each.stacks[0].replace(coordinates=(axes,)) for axes, each in points])


def value(text):
    """The first number in a text of the page. A percentage stays in hundredths."""
    return values(text)[0]


def values(text):
    """Every number in a text of the page."""
    found = re.findall(r"[−+]?\d[\d,]*\.?\d*(?:e[−+]\d+)?", text)
    return [float(each.replace("−", "-").replace(",", "")) for each in found]


def points(path):
    """The corners of an SVG path, as ``(point, 2)``."""
    return np.array(re.findall(r"[ML]([-\d.]+),([-\d.]+)", path), float)


class Report:
    """A report open in the browser. Each action waits until the page has drawn its result."""

    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    def settled(self):
        self.page.evaluate(SETTLED)
        return self

    def go(self, fragment):
        self.page.evaluate("(fragment) => { location.hash = fragment; }", fragment)
        return self.settled()

    def click(self, selector, **options):
        self(selector).first.click(**options)
        return self.settled()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settled()

    def texts(self, selector):
        return self(selector).all_text_contents()

    def attributes(self, selector, name):
        return self(selector).evaluate_all(
            "(all, name) => all.map((e) => e.getAttribute(name))", name
        )

    def numbers(self, selector, name):
        return [float(value) for value in self.attributes(selector, name)]

    def positions(self, within):
        keys = self.attributes(f"{within} [data-key^=example-]", "data-key")
        return [int(key.split("-")[1]) for key in keys]

    def pixels(self, selector):
        read = "(c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()"
        return json.loads(f"[{self(selector).first.evaluate(read)}]")

    def values(self, selector):
        return [value(text) for text in self.texts(selector)]

    def choose(self, key, label):
        self(f"select[data-key={key}]").select_option(label=label)
        return self.settled()

    def box(self, selector):
        """The top, bottom, left and right of an element, in the window."""
        return self(selector).first.evaluate("(e) => e.getBoundingClientRect().toJSON()")

    def python(self, within, sweep, data):
        """Runs the Python in a part of the page. Gives its names, and its last value as ``_``."""
        *lines, last = ast.parse(self.texts(f"{within} .python pre")[0]).body
        names = {"sweep": sweep, "data": data}
        exec(compile(ast.Module(lines, []), "report", "exec"), names)
        return names | {"_": eval(compile(ast.Expression(last.value), "report", "eval"), names)}

    @property
    def views(self):
        return self.attributes("nav a", "data-view")

    def tour(self):
        """Opens every view, and clicks down to an example. No view may show a non-number."""
        for view in self.views:
            self(f"nav a[data-view={view}]").dispatch_event("click")
            self.settled()
            for selector in (
                ".card :is(button.tile, .row-label, button.cell.right, button.pair-row)",
                ".panel button:is(.tile, .link)",
            ):
                if self(selector).count():
                    self(selector).first.dispatch_event("click")
                    self.settled()
                shown = self("main").inner_html()
                found = re.search("NaN|undefined|null|Infinity", shown)
                assert not found, shown[max(found.start() - 100, 0) : found.end()]
            assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            self.press("Escape", "Escape")


def card(title):
    """The selector of the card whose heading has this text."""
    return f".card:has(h2:has-text('{title}'))"
