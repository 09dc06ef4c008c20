"""A page's template, ES modules and styles as one HTML file that opens from disk.

Browsers refuse to import modules from ``file:`` addresses, so `bundle` joins them into a classic
script. It reads ``import { a, b as c } from "./x.js";`` and ``export`` before a ``const``,
``function`` or ``class`` at the start of a line. Any other import or export is an error.
"""

import base64
import hashlib
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

FOLDER = Path(__file__).parent

_IMPORT = re.compile(r'^import \{([^}]*)\} from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|class|(?:async )?function\*?) (\w+))", re.MULTILINE)
_UNSUPPORTED = re.compile(r"^(?:import|export)\b.*|</script|<!--", re.MULTILINE | re.IGNORECASE)


def bundle(entry: str, folder: Path = FOLDER) -> str:
    """One classic script that runs the module ``entry``. Its last value is the module's exports."""
    modules: dict[str, str] = {}

    def add(name: str, importers: tuple[str, ...]) -> None:
        def imported(match: re.Match[str]) -> str:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
            add(path, (*importers, name))
            return f'const {{{match[1].replace(" as ", ": ")}}} = modules["{path}"];'

        if name in importers:
            raise ValueError(f"Modules import each other: {' → '.join((*importers, name))}")
        if name in modules:
            return
        source = (folder / name).read_text("utf-8")
        body = _IMPORT.sub(imported, _EXPORT.sub("", source))
        if found := _UNSUPPORTED.search(body):
            raise ValueError(f"{name} cannot be inlined: {found[0]}")
        exports = ", ".join(_EXPORT.findall(source))
        modules[name] = f'modules["{name}"] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();'

    add(entry, ())
    return "\n".join(['"use strict";', "{", "const modules = {};", *modules.values(), "}"])


def page(name: str, blocks: Mapping[str, str], **values: Any) -> str:
    """The page in the folder ``name``: its ``page.html``, ``main.js``, and all CSS files.

    Args:
        name: A folder beside ``shared/``.
        blocks: Texts by id, from `blocks.pack` for ``load`` or from `bundle` for ``startWorker``.
        values: For the template, which escapes them.
    """
    styles = [path for each in ("shared", name) for path in sorted((FOLDER / each).glob("*.css"))]
    sources = {
        "script": bundle(f"{name}/main.js"),
        "style": "\n".join(path.read_text("utf-8") for path in styles),
    }
    hashes = {
        kind: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for kind, text in sources.items()
    }
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(FOLDER), autoescape=True)
    template = templates.get_template(f"{name}/page.html")
    return template.render(blocks=blocks, hashes=hashes, **sources, **values)
