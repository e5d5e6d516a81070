"""Compose: files are merged into projects, and a project's services name each other."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from keepwell_memory.manifests.compose.edges import connect
from keepwell_memory.manifests.compose.loading import Loader
from keepwell_memory.manifests.compose.services import (
    RUNS,
    Project,
    Services,
    declared,
)
from keepwell_memory.manifests.draft import Draft, folder_name
from keepwell_memory.manifests.files import COMPOSE_NAMES, Manifest


def read(manifests: list[Manifest], draft: Draft) -> None:
    loader = Loader(draft.found, {manifest.file: manifest.documents for manifest in manifests})
    seen: dict[str, int] = defaultdict(int)
    for project in _projects(manifests, loader):
        seen[project.name] += 1
        if seen[project.name] > 1:
            project.name += f" ({seen[project.name]})"
        if loader.shares_network(project.file):
            draft.open_scopes.add(project.name)
        connect(project, draft)


def _projects(manifests: list[Manifest], loader: Loader) -> Iterable[Project]:
    """The projects that the files make up. A folder is a project, as it is to Compose.

    Its base, its override and the files named by the caller are merged. Any other file is a
    variant, such as `compose.prod.yaml`, which adds edges but takes none away.
    """
    alone = {manifest.file: loader.load([manifest.file]) for manifest in manifests}
    roots = [m for m in manifests if m.named or m.file not in loader.parts]
    bases = {m.file.parent for m in roots if m.file.name in COMPOSE_NAMES}
    homes: dict[tuple[Path, str], list[Manifest]] = defaultdict(list)
    for manifest in roots:
        file = manifest.file
        folder = file.parent
        name = ""
        if file.name not in COMPOSE_NAMES and ".override." not in file.name:
            if not _is_whole(alone[file]):
                folder = next((parent for parent in file.parents if parent in bases), folder)
            elif (own := loader.name(file)) not in map(loader.name, _defaults(folder)):
                name = own
        homes[folder, name].append(manifest)
    for (folder, name), members in homes.items():
        given = [manifest.file for manifest in members]
        needs_base = any(file.name in COMPOSE_NAMES or not _is_whole(alone[file]) for file in given)
        stack = _defaults(folder) if needs_base else []
        stack += [m.file for m in members if m.named and m.file not in stack]
        first = (stack or given)[0]
        project = Project(name or loader.name(first) or folder_name(folder), first)
        variants = [[*stack, file] for file in given if file not in stack]
        for files in [stack, *variants] if stack else variants:
            is_loaded = len(files) == 1 and files[0] in alone
            project.variants.append(alone[files[0]] if is_loaded else loader.load(files))
        yield project


def _defaults(folder: Path) -> list[Path]:
    """The files that `docker compose up` reads."""
    overrides = [name.replace(".", ".override.") for name in COMPOSE_NAMES]
    files = []
    for names in (COMPOSE_NAMES, overrides):
        present = [folder / name for name in names if (folder / name).is_file()]
        files += present[:1]
    return files


def _is_whole(services: Services) -> bool:
    """Whether a file can run alone: each service has an image or a build, and all that it needs."""
    return all(
        service.keys() & RUNS and all(name in services for name in declared(service))
        for service in services.values()
    )
