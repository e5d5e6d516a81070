import pytest

from keepwell_memory import InvalidInputError

BASE = """\
services:
  web: {image: web, depends_on: [db], environment: {CACHE_HOST: cache}}
  db: {image: "postgres:16"}
  cache: {image: redis}
  mq: {image: rabbitmq}
"""


def test_declared_dependencies_and_other_names(scan, edges):
    files = {
        "compose.yaml": """
        x-base: &base {image: app, depends_on: {no: {condition: service_started}}}
        services:
          a: {<<: *base, links: ["db:store"], environment: [DB_HOST=store]}
          b: {<<: *base, depends_on: {gone: {required: false}}, command: "run --at pg:5432"}
          c: {image: c, network_mode: "service:a", environment: {URL_A: "http://primary"}}
          no: {image: no, x-environment: {}}
          db: {image: postgres, container_name: pg, networks: {back: {aliases: [primary]}}}
        """
    }
    assert edges(files) == {"a > no", "a > db", "b > db", "c > a", "c > db"}
    [db] = [node for node in scan(files).nodes if node.type == "database"]
    assert db.name == "db"
    assert db.aliases == ("pg", "primary")


def test_variables_come_from_env_files_alone(edges, monkeypatch):
    monkeypatch.setenv("THREE", "process")
    assert edges(
        {
            ".env": "ONE=one\nB_ADDR=${ONE}b:80\nEMPTY=\n",
            "app.env": "E_HOST=five\nA_HOST=overridden\n",
            "compose.yaml": """
            services:
              app:
                image: app
                env_file: [app.env, {path: absent.env, required: false}]
                environment:
                  - A_HOST=$ONE
                  - B_ADDR
                  - C_HOST=${THREE:-${EMPTY:-three}}
                  - D_HOST=${EMPTY-never}${ONE:+four}
                  - F_HOST=$$ONE
            """,
        }
    ) == {f"app > {host}" for host in ("one", "oneb", "three", "four", "five")}


@pytest.mark.parametrize(
    ("change", "hosts"),
    [
        ("depends_on: [mq]", "db cache mq"),
        ("depends_on: !override [mq]", "cache mq"),
        ("depends_on: !reset []", "cache"),
        ("depends_on: {db: !reset null}", "cache"),
        ("environment: [CACHE_HOST=mq]", "db mq"),
        ("environment: {CACHE_HOST: !reset null}", "db"),
    ],
)
def test_an_override_file(edges, change, hosts):
    files = {"compose.yaml": BASE, "compose.override.yaml": f"services:\n  web:\n    {change}"}
    assert edges(files) == edges(files, "compose.yaml") == {f"web > {h}" for h in hosts.split()}


def test_a_variant_adds_edges_unless_it_is_named(edges):
    files = {
        "compose.yaml": BASE,
        "prod/compose.prod.yaml": "services: {web: {depends_on: !override [mq]}}",
    }
    assert edges(files) == {"web > db", "web > cache", "web > mq"}
    assert edges(files, *files) == {"web > cache", "web > mq"}


def test_include_and_extends(scan):
    found = scan(
        {
            "compose.yaml": """
            include: [data/compose.yaml, "https://me:hunter2@git.io/x.yaml"]
            services:
              web: {extends: {file: common.yaml, service: template}, depends_on: [db]}
            """,
            "common.yaml": "services: {template: {image: a, environment: [MQ_HOST=mq]}}",
            "data/compose.yaml": "services: {db: {image: a, environment: [BACKUP_HOST]}}",
            "data/.env": "BACKUP_HOST=vault",
        }
    )
    assert {(e.subject.name, e.object.name, e.file.name) for e in found.edges} == {
        ("web", "db", "compose.yaml"),
        ("web", "mq", "common.yaml"),
        ("db", "vault", "compose.yaml"),
    }
    assert {node.name for node in found.nodes} == {"web", "db", "mq", "vault"}
    [note] = found.notes
    assert "remote" in note
    assert "hunter2" not in note


def test_unrelated_projects_stay_apart(edges):
    project = "services: {%s: {image: a, depends_on: [db]}, db: {image: mysql}}"
    assert edges(
        {
            "blog/compose.yaml": project % "ghost",
            "wiki/docker/compose.yaml": project % "pages",
            "cron/compose.yaml": "services: {job: {image: a, environment: [A_HOST=ghost.io]}}",
        }
    ) == {"ghost > blog/db", "pages > wiki/db", "job > ghost.io"}


def test_projects_meet_on_a_shared_network(edges):
    job = "services: {job: {image: a, environment: [A_HOST=db]}}\n"
    files = {"a/compose.yaml": "services: {db: {image: a}}", "b/compose.yaml": job}
    assert edges(files) == {"job > b/db"}
    assert edges({"b/compose.yaml": job + "networks: {n: {external: true}}"}) == {"job > db"}


def test_services_that_are_spelled_alike_stay_apart(edges):
    text = "services: {a-b: {image: a, depends_on: [ab]}, ab: {image: a}}"
    assert edges({"compose.yaml": text}) == {"a-b > ab (2)"}


def test_the_first_version_of_the_format(edges):
    assert edges({"docker-compose.yml": "web: {build: ., links: [db]}\ndb: {image: a}"}) == {
        "web > db"
    }


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("depends_on: 3", "must be a list"),
        ("depends_on: [bd]", "isn't a service"),
        ("depend_on: [db]", "did you mean `depends_on`"),
        ("environment: hunter2", "must be a list"),
        ("environment: [[hunter2]]", "single value"),
        ("environment: [A=${hunter2]", "line 4"),
        ("command: a ${hunter2", "isn't closed"),
        ("command: *hunter2", "alias"),
        ("image: again", "twice"),
        ("extends: web", "circle"),
        ("extends: {file: gone.yaml, service: a}", "no file"),
    ],
)
def test_a_mistake_gives_its_line(scan, line, problem):
    with pytest.raises(InvalidInputError, match=r"compose\.yaml, line 4") as error:
        scan({"compose.yaml": f"services:\n  web:\n    image: a\n    {line}\n  db: {{image: a}}"})
    assert problem in str(error.value)
    assert "hunter2" not in str(error.value)
