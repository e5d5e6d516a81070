"""A project's services, as far as they matter here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keepwell_memory.manifests.documents import Text

COMMANDS = ("command", "entrypoint")
RUNS = {"image", "build"}

Service = dict[str, Any]
"""The fields that matter, interpolated. Lists are dicts, so that one rule merges them all."""
Services = dict[str, Service]


@dataclass
class Project:
    name: str
    file: Path
    variants: list[Services] = field(default_factory=list)


def merged_with(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`over` merged into `base`, heeding Compose's `!reset` and `!override` tags."""
    merged = dict(base)
    for key, value in over.items():
        tag = getattr(key, "tag", None)
        old = merged.get(key)
        if tag == "!reset":
            merged.pop(key, None)
        elif isinstance(old, dict) and isinstance(value, dict) and tag != "!override":
            merged[key] = merged_with(old, value)
        else:
            merged[key] = value
    return merged


def entries_of(service: Service, key: str) -> dict[Text, Any]:
    return {name: value for name, value in (service.get(key) or {}).items() if name.tag != "!reset"}


def declared(service: Service) -> Iterator[Text]:
    """The services that must exist for this one to start."""
    yield from entries_of(service, "depends_on")
    for entry in (*entries_of(service, "links"), *entries_of(service, "volumes_from")):
        if not entry.startswith("container:"):
            yield entry.becomes(entry.partition(":")[0])
    mode = service.get("network_mode")
    if mode and mode.startswith("service:"):
        yield mode.becomes(mode.removeprefix("service:"))
