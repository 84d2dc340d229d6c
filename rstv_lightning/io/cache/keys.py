"""What names a cache entry: a hash of its data and settings, and of the code that makes it."""

import ast
import hashlib
import json
import sys
import threading
import time
from collections.abc import Iterator
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any, NamedTuple

SALT = 2  # Stored runs hold a `fingerprint` of their data, so its formula must stay as it is.
STARTED = time.time_ns()
_PARSING = threading.Lock()  # in Python 3.11, `ast.parse` can fail while another thread is in it


def fingerprint(*parts: Any) -> str:
    """A hash of plain data, tensors and files. A file counts by its place, size and times of change."""

    def plain(value: Any) -> Any:
        if isinstance(value, Path) and value.is_dir():
            return fingerprint(*sorted(path for path in value.iterdir() if path.is_file()))
        if isinstance(value, Path):
            stat = value.stat()
            return [str(value.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        return [list(value.shape), hashlib.sha256(value.contiguous().numpy(force=True).tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps([SALT, parts], sort_keys=True, default=plain).encode()).hexdigest()[:32]


def code_of(*makers: Any) -> str:
    """A hash of the modules that define these functions, classes or objects, and of all that those import.

    Comments, docstrings and formatting do not count. Another installed library counts by its version.
    """
    named = [maker if hasattr(maker, "__qualname__") else type(maker) for maker in makers]
    with _PARSING:
        return fingerprint([_closure(maker.__module__) for maker in named])


class _Source(NamedTuple):
    digest: str
    imports: list[str]  # modules, and names that may be modules


@cache
def _closure(module: str) -> str:
    own = {_package(module), _package(__name__)}
    digests: dict[str, str | None] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        package = _package(name)
        if name in digests or package in sys.stdlib_module_names:
            continue
        if package not in own and _is_library(package):
            digests[package] = _version(package)
        elif source := _source(name):
            digests[name] = source.digest
            waiting += source.imports
    return fingerprint(digests)


def _package(module: str) -> str:
    return module.partition(".")[0]


@cache
def _roots(package: str) -> list[Path]:
    """Where a top-level package's folders lie, or a lone module's file without its suffix."""
    try:
        spec = util.find_spec(package)
    except ValueError:  # a script
        file = getattr(sys.modules[package], "__file__", None)
        return [Path(file).with_suffix("")] if file else []
    if spec and spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin).with_suffix("")] if spec and spec.origin else []


def _is_library(package: str) -> bool:
    return any({"site-packages", "dist-packages"} & set(root.parts) for root in _roots(package))


@cache
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # pip knows it by another name
        return None


@cache
def _source(module: str) -> _Source | None:
    package, *inner = module.split(".")
    places = [root.joinpath(*inner) for root in _roots(package)]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()]
    if not files:
        return None
    file = files[0]
    if STARTED < file.stat().st_mtime_ns <= time.time_ns():
        return _Source(f"edited after this process began at {STARTED}, so it may run either version", [])
    tree = ast.parse(file.read_bytes())
    parent = module if file.name == "__init__.py" else module.rpartition(".")[0]
    imports = list(_imports(tree, parent))
    return _Source(fingerprint(ast.dump(_WithoutDocstrings().visit(tree))), imports)


def _imports(tree: ast.Module, parent: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = util.resolve_name("." * node.level + (node.module or ""), parent)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
