import json

import pytest

from keepwell_memory import InvalidInputError
from keepwell_memory.manifests import documents

TEXT = "services:\n  web:\n    image: a\n    depends_on: [on]\n  on:\n    image: a\n"
SERVICES = {"web": {"image": "\N{WHALE}", "depends_on": ["on"]}, "on": {"image": "a"}}


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        f"# caf\xe9\nversion: 2.0\n{TEXT}".encode("latin-1"),
        json.dumps({"services": SERVICES}, indent="\t").encode(),
    ],
)
def test_files_as_people_save_them(edges, content):
    assert edges({"stack.yml": content}) == {"web > on"}


def test_a_folder_skips_what_is_no_manifest(scan):
    others = {
        "README.md": "# Shop",
        "tsconfig.json": '{"include": [], // a comment\n]',
        ".travis.yml": "services: [docker]",
        "services.yaml": "services: {mailer: {class: Mailer}}",
        "chart/Chart.yaml": "apiVersion: v2\nname: shop",
        "chart/templates/a.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: a}",
        "loose.yaml": "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ name }}",
        "record.json": '{"kind": "book", "metadata": {}}',
        "playbook.yaml": "- include: other.yaml",
    }
    found = scan({"compose.yaml": TEXT, "node_modules/a/compose.yaml": "]", **others})
    assert [file.name for file in found.read] == ["compose.yaml"]
    assert {file.name for file in found.skipped} == {name.split("/")[-1] for name in others}


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("stack.yaml", TEXT + " oops: [", "line 7"),
        ("web.yaml", "apiVersion: apps/v1\nkind: Deployment\n\tspec:", "line 3"),
        ("pay.json", '{"openapi": "3.0.0",\n"info": }}', "line 2"),
        ("compose.yaml", "", "no services"),
        ("compose.yaml", TEXT.replace("services", "sevrices"), "did you mean `services`"),
        ("compose.yaml", "include: [gone.yaml]", "no file"),
        ("compose.yaml", "include: [compose.yaml]", "circle"),
        ("compose.yaml", "services: &a {web: *a}", "its own anchor"),
        ("compose.yaml", "services: " + "[" * 100_000, "nest"),
        (
            "compose.yaml",
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "expand too far",
        ),
    ],
    ids=range(10),
)
def test_a_broken_manifest_in_a_folder_is_refused(scan, name, text, problem):
    with pytest.raises(InvalidInputError, match=f"{name}, .*{problem}"):
        scan({name: text})


def test_variables_that_double_are_refused(scan):
    with pytest.raises(InvalidInputError, match=r"\.env, line .* expand too far"):
        scan({"compose.yaml": TEXT, ".env": "A=x\n" + "A=$A$A\n" * 60})


def test_a_path_that_is_named_must_be_a_manifest(scan, monkeypatch):
    with pytest.raises(InvalidInputError, match=r"notes\.yaml, line 1: this is not Compose"):
        scan({"notes.yaml": "a: b"}, "notes.yaml")
    with pytest.raises(InvalidInputError, match="no file or folder"):
        scan({}, "gone")
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    with pytest.raises(InvalidInputError, match="larger than"):
        scan({"compose.yaml": TEXT}, "compose.yaml")
