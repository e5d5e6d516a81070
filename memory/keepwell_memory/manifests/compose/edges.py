"""Which services a project's services depend on."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from keepwell_memory.manifests import hosts
from keepwell_memory.manifests.compose.services import (
    COMMANDS,
    Project,
    Service,
    declared,
    entries_of,
)
from keepwell_memory.manifests.draft import Draft, Thing, type_of
from keepwell_memory.manifests.inventory import UNREAD


def connect(project: Project, draft: Draft) -> None:
    """Adds a project's services to the draft, with their dependencies."""
    things: dict[str, Thing] = {}
    reached: dict[str, dict[Thing, None]] = defaultdict(dict)
    services = [pair for variant in project.variants for pair in variant.items()]
    for name, service in services:
        if name not in things:
            thing = Thing(str(name), "service", project.file, "compose", project.name)
            things[name] = draft.add(thing)
        thing = things[name]
        if type_of(service.get("image") or "") == "database":
            thing.type = "database"
        for path in service.get(UNREAD, ()):
            thing.lacks(path)
        aliases = [service.get("container_name"), service.get("hostname")]
        for network in entries_of(service, "networks").values():
            aliases += network.get("aliases", ())
        thing.aliases |= {str(a) for a in aliases if a and not hosts.is_local(a)}
        for host in (name, *thing.aliases):
            reached[host.lower()][thing] = None

    for name, service in services:
        thing = things[name]
        for target in declared(service):
            if target in things:
                draft.link(thing, "DEPENDS_ON", things[target], target.file)
            elif not entries_of(service, "depends_on").get(target, {}).get("optional"):
                raise target.error(f"`{name}` depends on `{target}`, which isn't a service")
        linked = {link.rpartition(":")[2].lower() for link in entries_of(service, "links")}
        outside = {
            link.rpartition(":")[2]: link.partition(":")[0]
            for link in entries_of(service, "external_links")
        }
        for (host, certain), file in _mentions(name, service):
            host = outside.get(host, host)
            targets = reached.get(host, {})
            if host in linked or thing in targets:
                continue
            if certain and not targets:
                targets = {draft.external(host, file, "compose", project.name): None}
            for other in targets:
                draft.link(thing, "DEPENDS_ON", other, file)


def _mentions(name: str, service: Service) -> Iterator[tuple[hosts.Mention, Path]]:
    """Each host that a service's settings name, and the file that names it."""
    for link in entries_of(service, "external_links"):
        yield hosts.Mention(link.partition(":")[0].lower(), True), link.file
    settings = {**(service.get("env_file") or {}), **entries_of(service, "environment")}
    commands = [("", service[key]) for key in COMMANDS if service.get(key)]
    for key, value in (*settings.items(), *commands):
        yield from ((mention, value.file) for mention in hosts.in_setting(key, value, name))
