import pytest
import regex

from keepwell_memory import InvalidInputError, Memory
from keepwell_memory.text import names

GOOD = "services: {web: {image: a, depends_on: [db]}, db: {image: b}}"
WORKLOAD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{image: a}]}}}
"""


def events(title, *addresses):
    channels = ", ".join(f"'{address}': {{publish: {{}}}}" for address in addresses)
    return f"asyncapi: 2.6.0\ninfo: {{title: {title}}}\nchannels: {{{channels}}}"


@pytest.mark.parametrize(
    "odd",
    [
        {"odd/compose.yaml": "services: ["},
        {"odd/compose.yaml": "services: {a: {image: a, depends_on: [gone]}}"},
        {"odd/compose.yaml": "services: {_: {image: a}}"},
        {"odd/compose.yaml": "services: {a: {image: a}}", "odd/.env": "A='open"},
        {"odd/compose.yaml": "include: [part.yaml]", "odd/part.yaml": "services: ["},
        {"odd/pod.yaml": "kind: Pod\nmetadata: {name: a}"},
        {"odd/route.yaml": "apiVersion: gateway.networking.k8s.io/v1\nkind: HttpRoute"},
        {"odd/a.yaml": "asyncapi: 1.2.0\ninfo: {title: Old}"},
    ],
)
def test_an_odd_file_is_named_and_the_rest_is_read(ana, tmp_path, odd):
    for name, text in {"compose.yaml": GOOD, **odd}.items():
        (file := tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    report = ana.ingest(tmp_path / "repo")
    assert [(edge.subject, edge.object) for edge in report.added] == [("web", "db")]
    assert ", line " in report.skipped[str(tmp_path / "repo" / next(iter(odd)))]

    (tmp_path / "repo" / "compose.yaml").write_text(GOOD.replace("[db]", "[]"))
    assert len(ana.ingest(tmp_path / "repo").retired) == 1


@pytest.mark.parametrize("folder", ["repo", "moved"])
@pytest.mark.parametrize("name", ["compose.yaml", "compose.override.yaml", ".env"])
def test_a_break_that_would_retire_edges_is_refused(ana, tmp_path, folder, name):
    (repo := tmp_path / "repo").mkdir()
    (repo / "compose.yaml").write_text(GOOD)
    (repo / "events.yaml").write_text(events("Post", "parcels"))
    ana.ingest(repo, origin="shop")
    (repo / name).write_text("services: '")
    with pytest.raises(InvalidInputError, match=rf"{name}, line .* would retire edges"):
        ana.ingest(repo.rename(tmp_path / folder), origin="shop")
    assert len(ana.relations()) == 2


def test_an_address_with_no_letters_belongs_to_its_app(edges):
    assert edges({"a.yaml": events("Chat", "/"), "b.yaml": events("Feed", "/")}) == {
        "Chat CONSUMES / (channel of Chat)",
        "Feed CONSUMES / (channel of Feed)",
    }


@pytest.mark.parametrize("together", [True, False])
def test_wildcards_tell_subjects_apart(ana, tmp_path, together):
    subjects = ["parcels.>", "parcels", "parcels.*", "*.parcels", "a/+/heat", "a/heat", "a/heat/#"]
    files = [tmp_path / f"{n}.yaml" for n in range(len(subjects))]
    for file, subject in zip(files, subjects, strict=True):
        file.write_text(events(f"app{file.stem}", subject))
    for paths in [files] if together else files:
        ana.ingest(paths)
    assert [ana.entity(subject).name for subject in subjects] == subjects
    assert [names.is_in(s, "Who reads parcels.> now?") for s in subjects[:2]] == [True, False]


def test_an_edge_stored_without_its_wildcard_is_not_added_again(store, tmp_path, monkeypatch):
    (file := tmp_path / "a.yaml").write_text(events("Post", "parcels.>"))
    with monkeypatch.context() as format_1, Memory.open(store) as memory:
        format_1.setattr(names, "_WORD", regex.compile(r"\w+"))
        format_1.setattr(names, "key", names.key.__wrapped__)
        first = memory.user("ana").ingest(file).added
    with Memory.open(store) as memory:
        assert memory.user("ana").ingest(file).added == []
        assert memory.user("ana").relations() == first
        assert memory.user("ana").entity("parcels.>").type == "queue"


@pytest.mark.parametrize(
    ("target", "found", "notes"),
    [("name: web", {"web > cache"}, 0), ("labelSelector: a=b", set(), 1)],
)
def test_a_patch_goes_to_its_target(scan, edges, target, found, notes):
    files = {
        "web.yaml": WORKLOAD,
        "kustomization.yaml": f"patches: [{{path: p.yaml, target: {{{target}}}}}]",
        "p.yaml": """
        kind: Deployment
        metadata: {name: any}
        spec: {template: {spec: {containers: [{env: [{name: A_HOST, value: cache}]}]}}}
        """,
    }
    assert edges(files) == found
    assert (len(scan(files).notes), scan(files).broken) == (notes, {})


@pytest.mark.parametrize("kind", ["HTTPRoute", "GRPCRoute", "TCPRoute"])
def test_a_route_joins_its_gateway_to_its_backends(scan, edges, kind):
    route = f"""
    apiVersion: gateway.networking.k8s.io/v1
    kind: {kind}
    metadata: {{name: site}}
    spec:
      parentRefs: [{{name: edge}}]
      rules:
        - backendRefs: [{{name: web}}, {{name: pay, namespace: bank}}, {{name: b, kind: Bucket}}]
    """
    files = {"web.yaml": WORKLOAD, "route.yaml": route}
    assert edges(files) == {"edge CALLS site", "site CALLS web", "site CALLS pay.bank"}
    assert "`Bucket` backend" in scan(files).notes[0]


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("", "DB_HOST: objects"),
        ("", 'NOTE="a\nb: c"\nexport DB_HOST : "objects" # ours'),
        ("raw", "NOTE=\"it's ${open\nDB_HOST=objects"),
        ("", "STORE=s3://pics?endpoint=objects:9000"),
        ("", "STORE=s3://me:pw@pics/a?region=eu&endpoint=http%3A%2F%2Fobjects%3A9000"),
        ("", "STORE=postgresql:///shop?host=objects"),
    ],
)
def test_env_files_and_servers_in_parameters(edges, format, line):
    text = f"services: {{web: {{image: a, env_file: [{{path: a.env, format: '{format}'}}]}}}}"
    assert edges({"compose.yaml": text, "a.env": line}) == {"web > objects"}
