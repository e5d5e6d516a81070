import json

import pytest
import yaml

from support import names


def compose(path, **services):
    path.parent.mkdir(parents=True, exist_ok=True)
    body = {name: {"image": "app", "depends_on": needs.split()} for name, needs in services.items()}
    path.write_text(yaml.safe_dump({"services": body}))
    return path


def pairs(relations):
    return {f"{relation.subject} {relation.object}" for relation in relations}


@pytest.fixture
def file(tmp_path):
    return compose(tmp_path / "shop" / "compose.yaml", web="api db", api="db", db="")


def test_ingesting_again_retires_what_is_gone(ana, file):
    first = ana.ingest(file, at="2024-01-01")
    assert pairs(first.added) == {"web api", "web db", "api db"}
    assert {edge.sources for edge in ana.relations()} == {(str(file),)}
    same = ana.ingest([str(file)], at="2024-02-01")
    assert same.added == []
    assert same.retired == []
    assert ana.relations() == first.added

    compose(file, web="api", api="cache", cache="")
    report = ana.ingest(file, at="2024-03-01")
    assert pairs(report.added) == {"api cache"}
    assert pairs(report.retired) == {"web db", "api db"}
    assert ana.impact("db") == []
    assert names(ana.impact("db", as_of="2024-02-29")) == {"web", "api"}
    with pytest.raises(ValueError, match="last changed later"):
        ana.ingest(file, at="2024-02-15")


def test_an_edge_stays_while_another_origin_holds_it(ana, file, tmp_path):
    other = compose(tmp_path / "staging" / "compose.yaml", web="db", db="")
    ana.ingest(file)
    ana.ingest(other)
    ana.relate("api", "DEPENDS_ON", "db", confidence=0.7)
    assert pairs(ana.ingest(compose(file, web="", api="", db="")).retired) == {"web api"}
    assert {(r.subject, r.sources, r.confidence) for r in ana.relations()} == {
        ("web", (str(other),), 1),
        ("api", (), 0.7),
    }
    assert pairs(ana.ingest(compose(other, web="", db="")).retired) == {"web db"}


def test_a_named_origin_follows_files_that_move(ana, file, tmp_path):
    ana.ingest(file, origin="shop")
    moved = compose(tmp_path / "elsewhere" / "compose.yaml", web="api", api="")
    assert pairs(ana.ingest(moved, origin="shop").retired) == {"web db", "api db"}


def test_a_dry_run_changes_nothing(ana, file):
    assert len(ana.ingest(file, dry_run=True).added) == 3
    assert len(ana.graph()) == 0
    ana.ingest(file)
    assert len(ana.ingest(compose(file, web=""), dry_run=True).retired) == 3
    assert len(ana.relations()) == 3


@pytest.mark.parametrize("typo", [("services:", "servces:"), ("api:", "api: [")])
def test_a_typo_retires_nothing(ana, file, typo):
    file = file.rename(file.with_name("stack.yaml"))
    ana.ingest(file.parent)
    file.write_text(file.read_text().replace(*typo))
    with pytest.raises(ValueError, match=r"stack\.yaml.*\d"):
        ana.ingest(file.parent)
    assert len(ana.relations()) == 3
    file.unlink()
    assert len(ana.ingest(file.parent).retired) == 3


def test_what_manifests_define_apart_stays_apart(ana, tmp_path):
    compose(tmp_path / "app" / "compose.yaml", cart="orders", cart_service="orders", orders="")
    events = {
        "asyncapi": "2.6.0",
        "info": {"title": "Cart"},
        "channels": {"orders": {"publish": {}}},
    }
    (tmp_path / "app" / "events.json").write_text(json.dumps(events))
    for _ in range(2):
        ana.ingest(tmp_path / "app")
        assert names(ana.impact("orders")) == {"cart", "cart_service"}
        assert names(ana.impact("orders (queue)")) == {"cart"}


def test_an_external_host_becomes_the_service_that_has_its_name(ana, tmp_path):
    caller, callee = tmp_path / "a.yaml", tmp_path / "b.yaml"
    caller.write_text(
        "services: {web: {image: a, environment: [API_URL=http://u:hunter2@edge:80]}}"
    )
    callee.write_text("services: {gateway: {image: b, container_name: edge}}")
    ana.ingest(caller)
    assert ana.entity("edge").type == "external"
    ana.ingest(callee)
    assert ana.ingest(caller).added == []
    assert names(ana.impact("gateway")) == {"web"}
    assert ana.entity("edge").type == "service"
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob(".keepwell/*"))


def test_a_merge_by_hand_outlasts_an_ingest(ana, file):
    ana.ingest(file)
    ana.merge("api", "web")
    report = ana.ingest(file)
    assert report.added == []
    assert report.retired == []
    assert names(ana.impact("db")) == {"web"}


def test_a_mistyped_env_file_retires_nothing(ana, file):
    file.with_name("web.env").write_text("DB_HOST=db")
    text = (
        "services: {web: {image: a, env_file: [web.env, secret.env], links: [mq]}, mq: {image: b}}"
    )
    file.write_text(text)
    ana.ingest(file)
    file.write_text(text.replace("web.env", "wbe.env"))
    with pytest.raises(ValueError, match=r"wbe\.env is missing"):
        ana.ingest(file)
    file.write_text(text.replace("[mq]", "[]"))
    assert pairs(ana.ingest(file).retired) == {"web mq"}
