"""Write the pages that come from the code: `python docs/generate.py`. A test keeps them current."""

import ast
import dataclasses
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import adrnn_jax
import clrs_stack
from adrnn_jax.base.keys import Keys
from adrnn_jax.harness.config.keys import KEYS
from adrnn_jax.harness.config.schema import options_of
from adrnn_jax.harness.task import task_class
from adrnn_jax.supervised import keys as shared
from adrnn_jax.training import options_class
from clrs_stack import spec

HERE = Path(__file__).parent
NOTE = "<!-- Written by docs/generate.py. Edit the source, and run that. -->"
FOR_CONFIGS = {
    "adrnn_jax.presets": "compose",
    "adrnn_jax.pathfinder.presets": "stage",
    "adrnn_jax.mazes.presets": "stage",
}


def _table(title: str, keys: Keys) -> Iterator[str]:
    rows = ["| key | type | default | meaning |", "|---|---|---|---|"]
    for name, key in keys.items():
        rows.append(f"| `{name}` | {key.describe()} | `{key.default!r}` | {key.meaning} |")
    yield from (title, "\n".join(rows))


def _without(keys: Keys, shared: Keys) -> Keys:
    return {key: row for key, row in keys.items() if row != shared.get(key)}


def _meaning(part: Any, option: str) -> str:
    """What the docstring of a part, or of the class of its options, says of one."""
    part = options_class(part) or part if part in adrnn_jax.OBJECTIVES.values() else part
    name = option.partition(".")[2].removeprefix(getattr(part, "key_prefix", ""))
    for owner in getattr(part, "__mro__", [part]):
        entry = rf"(?m)^    {name}: (.*(?:\n        .*)*)"
        if found := re.search(entry, inspect.cleandoc(owner.__doc__ or "")):
            return " ".join((found[1][0].upper() + found[1][1:]).split())
    raise LookupError(f"{part} does not document {name}")


def _section(title: str, keys: Keys) -> Iterator[str]:
    """The keys, and then the options of each part that one of them can choose."""
    yield from _table(title, keys)
    for name, key in keys.items():
        if name in shared.SHARED and keys is not shared.SHARED:  # the task may add to its options
            added = (options_of(name, key, key.default) or {}).items()
            if own := {x: row for x, row in added if row.meaning}:
                yield from _table("Under an objective that grades single steps:", own)
            continue
        for choice, part in key.limits.items() if key.options else ():
            if options := options_of(name, key, choice):
                rows = {x: row._replace(meaning=_meaning(part, x)) for x, row in options.items()}
                yield from _table(f"With `{name}={choice}`:", rows)


def keys_page() -> Iterator[str]:
    yield "# Config keys"
    yield (
        "A default holds where neither a config file nor its recipe sets the key, and most configs "
        "set many.\n`--print-config` shows the values of one. [Training](training.md#configs) "
        "says how they are merged."
    )
    yield from _section("## Every task", KEYS)
    yield from _section("## Supervised tasks", shared.SHARED)
    yield from _section("## With a stem and a curriculum", _without(shared.KEYS, shared.SHARED))
    for name in adrnn_jax.TASKS:
        if keys := task_class(name).config_keys:
            yield from _section(f"## `task={name}`", _without(dict(keys), shared.KEYS))


def _markdown(docstring: str) -> Iterator[str]:
    """Google's sections as lists, examples as code, and indented formulas as they stand."""
    for paragraph in docstring.split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title in ("Args", "Attributes"):
            yield f"**{title}**"
            yield re.sub(r"(?m)^(\w+):", r"- `\1`:", textwrap.dedent(body))
        elif title in ("Returns", "References"):
            yield f"**{title}.** {textwrap.dedent(body)}"
        elif paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        else:
            yield paragraph


def _signature(name: str, function: ast.FunctionDef) -> str:
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    return f"{name}({arguments}){returns}".removesuffix(" -> None")


def _entry(title: str, module: Any, name: str) -> Iterator[str]:
    body = ast.parse(inspect.getsource(module)).body
    yield f"## `{title}`"
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == name:
            assert isinstance(after, ast.Expr), f"{name} has no docstring"
            yield from _markdown(ast.literal_eval(after.value))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            if "overload" in map(ast.unparse, node.decorator_list):
                continue
            methods = [child for child in node.body if isinstance(child, ast.FunctionDef)]
            methods = methods if isinstance(node, ast.ClassDef) else []
            callers = [node, *(method for method in methods if method.name == "__init__")]
            if isinstance(callers[-1], ast.FunctionDef):
                yield f"```text\n{textwrap.fill(_signature(name, callers[-1]), 96)}\n```"
            yield from _markdown(ast.get_docstring(node) or "")
            for method in methods:
                if (text := ast.get_docstring(method)) and not re.match("_[a-z]", method.name):
                    yield f"#### `{_signature(f'{name}.{method.name}', method)}`"
                    yield from _markdown(text)


def reference_page() -> Iterator[str]:
    yield "# Reference"
    yield (
        "These names are public, and later releases keep them working. So are the constants "
        "`POP`, `NOOP` and\n`PUSH` of `clrs_stack`, the settings in `clrs_stack.presets`, "
        "and the type\n`adrnn_jax.presets.Presets`. Everything else is internal."
    )
    for package in (adrnn_jax, clrs_stack):
        stub = Path(package.__path__[0], "__init__.pyi").read_text()
        for home, name in re.findall(r"from (\S+) import (\w+)", stub):
            if not isinstance(getattr(package, name), int):
                module = importlib.import_module(home, package.__name__)
                yield from _entry(f"{package.__name__}.{name}", module, name)
    for name, kind in vars(spec).items():
        if dataclasses.is_dataclass(kind):
            yield from _entry(f"clrs_stack.spec.{name}", spec, name)
    for home, name in FOR_CONFIGS.items():
        yield from _entry(f"{home}.{name}", importlib.import_module(home), name)


def pages() -> dict[Path, str]:
    parts = {"keys.md": keys_page(), "reference.md": reference_page()}
    return {HERE / name: "\n\n".join([NOTE, *blocks]) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
