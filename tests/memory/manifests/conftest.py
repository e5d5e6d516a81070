from textwrap import dedent

import pytest

from keepwell_memory import manifests


@pytest.fixture
def scan(tmp_path):
    """Writes files into a folder called `shop`, and reads it, or only the paths given."""

    def scan(files, *paths):
        for name, content in files.items():
            file = tmp_path / "shop" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return manifests.read([tmp_path / "shop" / path for path in paths or ["."]])

    return scan


@pytest.fixture
def edges(scan):
    """The edges as `a > b`, with any relation but DEPENDS_ON in place of the `>`."""

    def edges(files, *paths):
        found = scan(files, *paths)
        lines = [f"{e.subject.name} {e.relation} {e.object.name}" for e in found.edges]
        assert len(set(lines)) == len(lines)
        assert {end for e in found.edges for end in (e.subject, e.object)} <= set(found.nodes)
        return {line.replace("DEPENDS_ON", ">") for line in lines}

    return edges
