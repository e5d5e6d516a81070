"""Which files are manifests, and of what format."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.manifests.documents import BrokenError, Items, Map, Text, parse, read_text
from keepwell_memory.manifests.inventory import Inventory

SUFFIXES = {".yaml", ".yml", ".json"}
COMPOSE_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
COMPOSE_KEYS = tuple(
    "version name include services networks volumes configs secrets models".split()
)

_NOT_ENTERED = set(
    """.git .hg .svn .github .venv venv .tox .nox .terraform .cache .mypy_cache .pytest_cache .trash
    .ruff_cache __pycache__ node_modules bower_components site-packages vendor""".split()
)
_COMPOSE_NAME = re.compile(r"(.*[-._])?compose([-._].*)?\.ya?ml", re.IGNORECASE)
_API_NAME = re.compile(r"(.*[-._])?(openapi|swagger|asyncapi)\.\w+", re.IGNORECASE)
_WORTH_PARSING = re.compile(
    r"apiVersion|kind|openapi|swagger|asyncapi|services|include|Generator|patches"
)
_KIND = r"Deployment|\w+Set|\w*Job|Pod|Service|Ingress|ConfigMap|List"
# What gives a manifest away when it can't be parsed.
_MARKS = re.compile(
    r"""(^|")(openapi|swagger|asyncapi)"?\ *:?\ *["']?[23]\.\d
      | (^|")kind"?\ *:?\ *["']?(KIND)\b
      | ^apiVersion:\ *["']?[\w.]+/v\d
      | ^services:.*\n(\s*\#.*\n)*\s+[\w"'.-]+:(?s:.*?)\b(image|build):
      | \A\s*\{(?s:.{0,200}?)"services"\s*:\s*\{(?s:.*?)"(image|build)"
    """.replace("KIND", _KIND),
    re.MULTILINE | re.VERBOSE,
)
_TEMPLATE = re.compile(r"^\s*\{[{%]|^\s*(- )?[\w./-]+: +[\w./-]*\{\{", re.MULTILINE)
_HELM = re.compile(r"\{\{[^}\n]{0,80}\.(Values|Release|Chart)\b")


@dataclass(frozen=True)
class Manifest:
    file: Path
    format: str
    documents: list[Map]
    named: bool
    """Whether the caller named the file itself, and not just a folder around it."""


class _NoManifestError(Exception):
    pass


def gather(paths: Sequence[Path], found: Inventory) -> list[Manifest]:
    """The manifests in these files and folders. What is skipped or broken is noted in `found`."""
    files: dict[Path, bool] = {}  # With each, whether the caller named it.
    for path in map(tidy, paths):
        if path.is_dir():
            files |= {file: files.get(file, False) for file in _walk(path, found)}
        elif path.is_file():
            files[path] = True
        else:
            raise InvalidInputError(f"There is no file or folder at {path}.")
    manifests = []
    for file, named in files.items():
        try:
            manifests.append(_open(file, named))
        except _NoManifestError as reason:
            if named:
                raise BrokenError(file, 1, f"this is {reason}") from None
            found.skipped[file] = str(reason)
        except InvalidInputError as error:
            if named:
                raise
            found.broken[file] = str(error)
    return manifests


def tidy(path: Path) -> Path:
    """The path without `..`, but with its links kept, so that it stays under the one given."""
    return Path(os.path.normpath(path))


def _walk(folder: Path, found: Inventory) -> Iterator[Path]:
    def note(error: OSError) -> None:
        found.broken[Path(error.filename)] = f"{error.filename} can't be read: {error.strerror}."

    for parent, folders, files in os.walk(folder, onerror=note):
        folders[:] = sorted(
            name
            for name in folders
            if name not in _NOT_ENTERED and not os.path.exists(Path(parent, name, "pyvenv.cfg"))
        )
        for name in sorted(files):
            file = Path(parent, name)
            if file.is_file():
                yield file


def _open(file: Path, named: bool) -> Manifest:
    if not named and (file.suffix.lower() not in SUFFIXES or file.name.startswith("._")):
        raise _NoManifestError("not YAML or JSON")
    if any(p.name == "templates" and (p.parent / "Chart.yaml").exists() for p in file.parents):
        raise _NoManifestError("a Helm template")
    expected = named or _COMPOSE_NAME.fullmatch(file.name) or _API_NAME.fullmatch(file.name)
    text = ""
    try:
        text = read_text(file)
        documents = parse(text, file) if expected or _WORTH_PARSING.search(text) else []
    except InvalidInputError as error:
        line = error.line if isinstance(error, BrokenError) else 0
        last_two_lines = "\n".join(text.split("\n")[:line][-2:])
        if _HELM.search(text) or _TEMPLATE.search(last_two_lines):
            raise _NoManifestError("a Helm or other template") from None
        if expected or _MARKS.search(text) or (not text and file.suffix != ".json"):
            raise
        raise _NoManifestError("unreadable, and not like a manifest") from None
    if len(documents) == 1 and isinstance(documents[0], Items):
        documents = documents[0] if all(map(_is_kubernetes, documents[0])) else []
    format = _format(file, documents)
    if not format:
        raise _NoManifestError("not Compose, Kubernetes, AsyncAPI or OpenAPI")
    return Manifest(file, format, Items(documents).at(file, 1).of(Map), named)


def _format(file: Path, documents: list[Any]) -> str | None:
    if any(map(_is_kubernetes, documents)):
        return "kubernetes"
    if file.name in COMPOSE_NAMES and not documents:
        raise BrokenError(file, 1, "it defines no services")
    first = documents[0] if documents else None
    if not isinstance(first, Map):
        return "compose" if file.name in COMPOSE_NAMES else None
    for key, format in ("asyncapi", "asyncapi"), ("openapi", "openapi"), ("swagger", "openapi"):
        if isinstance(first.get(key), Text) and ("info" in first or first[key][:1].isdigit()):
            return format
    if "info" in first and ("paths" in first or "channels" in first):
        raise first.error("`openapi`, `swagger` or `asyncapi` must give the version")
    if file.name in COMPOSE_NAMES:
        return "compose"
    if _COMPOSE_NAME.fullmatch(file.name):
        first.check_spelling(("services",))
        return "compose" if first.keys() & {"services", "include"} else None
    services = first.get("services")
    if isinstance(services, Map) and all(k in COMPOSE_KEYS or k.startswith("x-") for k in first):
        telling = {"image", "build", "extends", "depends_on", "environment"}
        if any(isinstance(each, Map) and each.keys() & telling for each in services.values()):
            return "compose"
    return None


def is_kustomization(document: Map) -> bool:
    """Whether a document is a Kustomization, which needn't state its kind."""
    if "configMapGenerator" in document or document.get("kind") == "Kustomization":
        return True
    patches = document.each("patches")
    return any(isinstance(each, Map) and each.keys() >= {"path", "target"} for each in patches)


def _is_kubernetes(document: Any) -> bool:
    """Whether a document is a Kubernetes object.

    A familiar `apiVersion` or `kind` is enough, so that a typo in the other is reported.
    """
    if not isinstance(document, Map):
        return False
    if document.keys() >= {"apiVersion", "kind"} or is_kustomization(document):
        return True
    given = document.get("kind") or document.get("apiVersion")
    familiar = isinstance(given, Text) and re.fullmatch(rf"{_KIND}|(\w+/)?v1", given)
    return bool(familiar) and "metadata" in document
