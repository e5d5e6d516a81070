"""Reading Compose files, with what they include, extend and interpolate."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keepwell_memory.manifests.compose.services import (
    COMMANDS,
    RUNS,
    Service,
    Services,
    merged_with,
)
from keepwell_memory.manifests.documents import MAX_DEPTH, Items, Map, Text, parse, read_text
from keepwell_memory.manifests.files import COMPOSE_KEYS, COMPOSE_NAMES, tidy
from keepwell_memory.manifests.inventory import UNREAD, Inventory
from keepwell_memory.manifests.variables import interpolate, read_env, read_raw_env

_SINGLE = ("image", "container_name", "hostname", "network_mode")
_LISTS = ("links", "external_links", "volumes_from")
_READ = (*_SINGLE, *_LISTS, *COMMANDS, *"depends_on environment env_file networks extends".split())
_REMOTE = re.compile(r"\w+://|git@")


@dataclass
class Loader:
    """Loads Compose files, and parses each only once."""

    found: Inventory
    documents: dict[Path, list[Map]]
    parts: set[Path] = field(default_factory=set)
    """The files that others include or extend, and that aren't projects themselves."""
    included: set[Path] = field(default_factory=set)
    extended: dict[tuple[Path, str], Service] = field(default_factory=dict)

    def name(self, file: Path) -> str:
        """The project name that a file states. Empty if there is none, or it has a variable."""
        name = self._open(file)[0].text("name")
        return "" if "$" in name else str(name)

    def shares_network(self, file: Path) -> bool:
        networks = self._open(file)[0].map("networks")
        return any(networks.map(name).keys() & {"external", "name"} for name in networks)

    def load(self, files: list[Path]) -> Services:
        """The services of these files, each file merged over those before it."""
        self.included = set()
        return self._stack(files, self._env([files[0].parent / ".env"], {}), ())

    def _env(self, files: list[Path], given: Mapping[str, str]) -> Mapping[str, str]:
        values: dict[str, str] = {}
        for file in filter(Path.is_file, files):
            self.found.read.append(file)
            values |= read_env(file, given)
        return {**values, **given}

    def _open(self, file: Path) -> list[Map]:
        if file not in self.documents:
            self.documents[file] = Items(parse(read_text(file), file)).at(file, 1).of(Map)
        self.found.read.append(file)
        return self.documents[file] or [Map().at(file, 1)]

    def _stack(
        self, files: list[Path], env: Mapping[str, str], chain: tuple[Path, ...]
    ) -> Services:
        services: Services = {}
        for file in files:
            for document in self._open(file):
                for entry in document.each("include"):
                    services |= self._include(entry, env, (*chain, file))
                self.extended = {}
                defined = _services(document)
                for name in defined.names():
                    if name.tag in ("!reset", "!override"):
                        services.pop(name, None)
                    if name.tag != "!reset":
                        service = self._service(defined, name, env, ())
                        services[name] = merged_with(services.get(name, {}), service)
        return services

    def _include(self, entry: Any, env: Mapping[str, str], chain: tuple[Path, ...]) -> Services:
        options = entry if isinstance(entry, Map) else Map(path=entry).at(entry.file, entry.line)
        paths = _each(options, "path") or [options.required("path")]
        files = [file for path in paths if (file := self._find(path, env))]
        if set(files) & set(chain) or len(chain) > MAX_DEPTH:
            raise options.error("`include` goes in a circle, or too deep")
        if self.included.issuperset(files):
            return {}
        self.included.update(files)
        self.parts.update(
            f for f in files if f.name not in COMPOSE_NAMES or f.parent != chain[0].parent
        )
        home = interpolate(options.text("project_directory"), env)
        folder = tidy(options.file.parent / home) if home else files[0].parent
        env_files = [file for path in _each(options, "env_file") if (file := self._find(path, env))]
        return self._stack(files, self._env(env_files or [folder / ".env"], env), chain)

    def _find(self, path: Text, env: Mapping[str, str]) -> Path | None:
        target = interpolate(path, env)
        if _REMOTE.match(target):
            self.found.notes.append(path.note("a remote file is not fetched"))
            return None
        file = tidy(path.file.parent / target)
        if not file.is_file():
            raise path.error(f"there is no file `{path}`")
        return file

    def _service(
        self, defined: Map, name: str, env: Mapping[str, str], chain: tuple[object, ...]
    ) -> Service:
        place = defined.file, name
        if place in self.extended:
            return self.extended[place]
        source = defined.map(name)
        service = self._fields(source, env)
        if extends := source.get("extends"):
            if place in chain or len(chain) > MAX_DEPTH:
                raise extends.error("`extends` goes in a circle, or too deep")
            options = Map(service=extends) if isinstance(extends, Text) else source.map("extends")
            parent = interpolate(options.required("service"), env)
            if options.get("file"):
                file = self._find(options.text("file"), env)
                if not file:
                    return service
                if file != defined.file and file.name not in COMPOSE_NAMES:
                    self.parts.add(file)
                defined = _services(self._open(file)[0])
            if parent not in defined:
                raise parent.error("`extends` names a service that isn't defined")
            service = merged_with(self._service(defined, parent, env, (*chain, place)), service)
        self.extended[place] = service
        return service

    def _fields(self, source: Map, env: Mapping[str, str]) -> Service:
        source.check_spelling(_READ)
        service: Service = {}
        for key in source.names():
            value = source[key]
            if key.tag == "!reset" or key == "build":
                service[key] = None
            elif key in _SINGLE:
                service[key] = interpolate(source.text(key), env)
            elif key in COMMANDS:
                service[key] = interpolate(key.becomes(" ".join(_each(source, key))), env)
            elif key == "environment":
                service[key] = dict(_environment(source, env))
            elif key == "env_file":
                unread: dict[str, None] = {}
                service[UNREAD] = unread
                service[key] = dict(self._env_files(source.each(key), env, unread))
            elif key in ("depends_on", "networks") and isinstance(value, Map):
                service[key] = {name: _options(value.map(name), env) for name in value}
            elif key in ("depends_on", "networks", *_LISTS):
                service[key] = {interpolate(name, env): {} for name in source.texts(key)}
        return service

    def _env_files(
        self, entries: list[Any], env: Mapping[str, str], unread: dict[str, None]
    ) -> Iterator[tuple[str, Text]]:
        for entry in entries:
            path = entry.required("path") if isinstance(entry, Map) else entry
            if not isinstance(path, Text):
                raise path.error("`env_file` must name files")
            file = tidy(path.file.parent / interpolate(path, env))
            if file.is_file():
                self.found.read.append(file)
                is_raw = isinstance(entry, Map) and entry.text("format") == "raw"
                values = read_raw_env(file) if is_raw else read_env(file, env)
                yield from ((key, path.becomes(value)) for key, value in values.items())
            else:
                # These hold secrets, so a checkout often lacks them.
                self.found.notes.append(path.note(f"the env file `{path}` is missing"))
                unread[str(path)] = None


def _services(document: Map) -> Map:
    if "services" not in document:
        maps = [key for key in document.names() if isinstance(document[key], Map)]
        unknown = [key for key in maps if key not in COMPOSE_KEYS and not key.startswith("x-")]
        # The first version of the format has its services at the top.
        if any(isinstance(document[key].get(f), Text) for key in unknown for f in RUNS):
            return document
        if unknown:
            raise unknown[0].error(f"`{unknown[0]}` is unknown; did you mean `services`?")
    document.check_spelling(COMPOSE_KEYS)
    return document.map("services")


def _each(source: Map, key: str) -> list[Text]:
    return Items(source.each(key)).at(source.file, source.line).of(Text)


def _options(options: Map, env: Mapping[str, str]) -> dict[str, Any]:
    aliases = dict.fromkeys(interpolate(alias, env) for alias in options.texts("aliases"))
    return {"aliases": aliases, "optional": options.text("required").lower() == "false"}


def _environment(source: Map, env: Mapping[str, str]) -> Iterator[tuple[Text, Text]]:
    """The variables in a service's `environment`. A name with no value takes the one in .env."""
    values = source["environment"]
    if isinstance(values, Map):
        for name in values.names():
            if values[name] is None:
                yield name, name.becomes(env.get(name, ""))
            else:
                yield name, interpolate(values.text(name), env)
    else:
        for item in source.texts("environment"):
            key, equals, value = interpolate(item, env).partition("=")
            yield item.becomes(key), item.becomes(value if equals else env.get(key, ""))
