import json

import pytest

from keepwell_memory import InvalidInputError


def resource(kind, place, **fields):
    namespace, _, name = place.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def workload(place, label=None, env=(), volumes=(), **container):
    env = [{"name": k, "value" if isinstance(v, str) else "valueFrom": v} for k, v in env]
    pod = {
        "metadata": {"labels": {"app": label or place.rpartition("/")[2]}},
        "spec": {"containers": [{"image": "a", "env": env, **container}], "volumes": volumes},
    }
    return resource("Deployment", place, spec={"template": pod})


def service(place, label=None):
    return resource("Service", place, spec={"selector": {"app": label or place.split("/")[-1]}})


def file(*items):
    return "\n---\n".join(map(json.dumps, items))


def test_settings_reach_workloads_through_services(scan, edges):
    web = workload(
        "web",
        env=[
            ("NAME", "three"),
            ("A_HOST", "store"),
            ("B_HOST", {"configMapKeyRef": {"name": "keys", "key": "b"}}),
            ("OWN_URL", "http://web"),
        ],
        args=["--peer=$(NAME):80", "--other=$(UNSET):80"],
        envFrom=[{"configMapRef": {"name": "all"}}],
        volumes=[{"configMap": {"name": "mounted"}}],
    )
    conf = "# proxy_pass http://old;\nlisten 80;\nproxy_pass http://five:80;\n"
    files = {
        "web.yaml": file(web, workload("db")),
        "services.json": json.dumps(
            resource("List", "x", items=[service("store", "db"), service("web")])
        ),
        "config.yaml": file(
            resource("ConfigMap", "keys", data={"b": "two", "UNUSED_HOST": "never"}),
            resource("ConfigMap", "all", data={"D_ADDR": "four:80"}),
            resource("ConfigMap", "mounted", data={"nginx.conf": conf}),
        ),
    }
    assert edges(files) == {f"web > {host}" for host in ("db", "two", "three", "four", "five")}
    assert {n.name: n.aliases for n in scan(files).nodes if n.aliases} == {"db": ("store",)}


@pytest.mark.parametrize(
    ("host", "target"),
    [
        ("db", "a/db"),
        ("db.b", "b/db"),
        ("db.b.svc", "b/db"),
        ("db.b.svc.cluster.local.", "b/db"),
        ("db-0.db", "a/db"),
        ("db-0.db.b.svc.cluster.local", "b/db"),
        ("db.c.svc.cluster.local", "db.c"),
        ("db.io", "db.io"),
        ("mail", "smtp.mailer.io"),
    ],
)
def test_cluster_names(edges, host, target):
    items = [make(place) for place in ("a/db", "b/db") for make in (workload, service)]
    mail = resource("Service", "a/mail", spec={"externalName": "smtp.mailer.io"})
    assert edges({"all.yaml": file(*items, mail, workload("a/web", env=[("X_HOST", host)]))}) == {
        f"web > {target}",
        "web DEPLOYED_TO a",
        "a/db DEPLOYED_TO a",
        "b/db DEPLOYED_TO b",
    }


def test_an_ingress_and_versions_behind_one_service(edges):
    rules = [{"http": {"paths": [{"backend": {"service": {"name": "web"}}}]}}]
    old = resource("Ingress", "old", spec={"backend": {"serviceName": "gone"}})
    versions = [workload(f"web-v{n}", "web", [("OWN_HOST", "web")]) for n in (1, 2)]
    text = file(resource("Ingress", "in", spec={"rules": rules}), old, service("web"), *versions)
    assert edges({"a.yaml": text}) == {
        "in CALLS web",
        "old CALLS gone",
        "web > web-v1",
        "web > web-v2",
    }


def test_kustomize_patches_and_generated_config(edges):
    patch = workload("web", env=[("A_HOST", "one")], envFrom=[{"configMapRef": {"name": "c"}}])
    del patch["spec"]["template"]["spec"]["containers"][0]["image"]
    assert edges(
        {
            "a/patch.yaml": file(patch),
            "a/kustomization.yaml": "configMapGenerator: [{name: c, literals: [B_HOST=two]}]",
            "base/web.yaml": file(workload("prod/web")),
        }
    ) == {"web > one", "web > two", "web DEPLOYED_TO prod"}


def test_one_app_in_two_formats_meets_and_another_stays_apart(edges):
    project = "services: {%s: {image: a, depends_on: [db]}, db: {image: mysql}}"
    assert edges(
        {
            "store/compose.yaml": project % "web",
            "store/k8s/all.yaml": file(workload("job", env=[("A_HOST", "db")]), workload("db")),
            "blog/compose.yaml": project % "ghost",
        }
    ) == {"web > store/db", "job > store/db", "ghost > blog/db"}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("Deployment", "Deploymnet"),
        ("Deployment", "DEPLOYMENT"),
        ('"kind"', '"knid"'),
        ('"containers"', '"container"'),
        ('"template"', '"tempalte"'),
        ('"env": []', '"env": 3'),
        ('"name"', '"nmae"'),
    ],
)
def test_a_mistake_gives_its_line(scan, right, wrong):
    text = file(service("db")) + "\n---\n" + file(workload("web")).replace(right, wrong)
    with pytest.raises(InvalidInputError, match=r"a\.yaml, line 3"):
        scan({"a.yaml": text})
