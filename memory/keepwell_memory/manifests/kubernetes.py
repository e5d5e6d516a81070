"""Kubernetes: workloads, the Services that lead to them, and the hosts in their settings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from keepwell_memory.manifests import hosts, patches
from keepwell_memory.manifests.documents import MAX_VALUE, Map, Text, descend, misspelt
from keepwell_memory.manifests.draft import Draft, Thing, type_of
from keepwell_memory.manifests.files import Manifest, is_kustomization, tidy
from keepwell_memory.manifests.variables import read_raw_env

_PODS = {
    **dict.fromkeys(
        "Deployment StatefulSet DaemonSet ReplicaSet ReplicationController Job Rollout"
        " DeploymentConfig".split(),
        ("spec", "template"),
    ),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "Pod": (),
}
_KINDS = (*_PODS, "Service", "ConfigMap", "Ingress", "Namespace", "Config")
_ROUTES = ("HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute")
_BUILT_IN = re.compile(r"((apps|batch|extensions|networking\.k8s\.io)/)?v\d\w*")

Place = tuple[str, str]
"""A namespace and a name. The namespace is "" where the manifest states none."""


def read(manifests: list[Manifest], draft: Draft) -> None:
    kinds: dict[str, list[Map]] = defaultdict(list)
    for kind, item in _objects(patches.aimed(manifests, draft.found)):
        kinds["workload" if kind in _PODS else kind].append(item)
    cluster = _Cluster(draft)
    for item in kinds["Namespace"]:
        cluster.namespace(_place(item)[1], item.file)
    for item in kinds["ConfigMap"]:
        data = item.map("data")
        cluster.config[_place(item)] += ((key, data.text(key)) for key in data)
    for item in kinds["Kustomization"]:
        cluster.generate_config(item)
    # A patch has no image, and comes last so that the workload that it patches is known.
    workloads = [(cluster.add_workload(w), w) for w in sorted(kinds["workload"], key=_is_patch)]
    for item in sorted(kinds["Service"], key=lambda s: not s.map("spec", "selector")):
        cluster.add_service(item)
    for thing, item in workloads:
        cluster.connect(thing, item)
    for item in kinds["Ingress"]:
        cluster.add_ingress(item)
    for item in kinds["Route"]:
        cluster.add_route(item)


def _objects(documents: Iterable[Map]) -> Iterator[tuple[str, Map]]:
    """Each object that may matter, with the kind that it is read as. Lists are opened."""
    for item in documents:
        if is_kustomization(item):
            yield "Kustomization", item
            continue
        kind = item.required("kind")
        version = item.required("apiVersion")
        if kind.endswith("List") and "items" in item:
            # The API server leaves these two out of the items of a typed list.
            implied = {"kind": kind.becomes(kind.removesuffix("List")), "apiVersion": version}
            yield from _objects(Map(implied | i).at(i.file, i.line) for i in item.maps("items"))
        elif "$patch" in item or "{{" in item.map("metadata").text("name"):
            continue
        elif version.startswith("serving.knative.dev/") and kind == "Service":
            yield "Deployment", item
        elif version.startswith("gateway.networking.k8s.io/"):
            if meant := misspelt(kind, _ROUTES):
                raise kind.error(f"the kind `{kind}` is unknown; did you mean `{meant}`?")
            yield "Route" if kind in _ROUTES else kind, item
        elif _BUILT_IN.fullmatch(version) or kind in ("Rollout", "DeploymentConfig"):
            if meant := misspelt(kind, _KINDS):
                raise kind.error(f"the kind `{kind}` is unknown; did you mean `{meant}`?")
            item.check_spelling(("metadata", "spec", "data"))
            yield kind, item


def _place(item: Map) -> Place:
    metadata = item.map("metadata")
    name = metadata.text("generateName").rstrip("-") or metadata.required("name")
    return str(metadata.text("namespace")), str(metadata.text("name") or name)


def _pod(workload: Map) -> Map:
    part = workload
    for key in _PODS.get(workload["kind"], ("spec", "template")):
        part.check_spelling((key,))
        part = part.map(key)
    part.check_spelling(("metadata", "spec"))
    return part


def _containers(workload: Map) -> list[Map]:
    spec = _pod(workload).map("spec")
    spec.check_spelling(("containers", "initContainers", "ephemeralContainers", "volumes"))
    return spec.maps("containers") + spec.maps("initContainers")


def _is_patch(workload: Map) -> bool:
    return not any("image" in container for container in _containers(workload))


def _near(namespace: str) -> tuple[str, ...]:
    """The namespaces in which to look for what an object in `namespace` refers to.

    What states no namespace may be applied to any, and by default goes to `default`.
    """
    return (namespace, "") if namespace else ("", "default")


@dataclass
class _Cluster:
    draft: Draft
    things: dict[tuple[str, str, str], Thing] = field(default_factory=dict)
    named: dict[str, list[Thing]] = field(default_factory=lambda: defaultdict(list))
    labelled: dict[tuple[str, ...], set[Thing]] = field(default_factory=lambda: defaultdict(set))
    config: dict[Place, list[tuple[str, Text]]] = field(default_factory=lambda: defaultdict(list))
    services: dict[Place, list[Thing]] = field(default_factory=dict)
    fronts: set[tuple[Thing, Thing]] = field(default_factory=set)
    """Each Service that is a thing of its own, with a workload behind it."""

    def _thing(self, type: str, place: Place, file: Path) -> Thing:
        namespace, name = place
        scope = namespace or "default"
        if (type, scope, name) not in self.things:
            thing = self.draft.add(Thing(name, type, file, "kubernetes", scope))
            self.things[type, scope, name] = thing
            if type == "service":
                self.named[name].append(thing)
        return self.things[type, scope, name]

    def namespace(self, name: str, file: Path) -> Thing:
        return self._thing("namespace", ("", name), file)

    def generate_config(self, kustomization: Map) -> None:
        for generator in kustomization.maps("configMapGenerator"):
            data = self.config[generator.text("namespace"), generator.required("name")]
            for literal in generator.texts("literals"):
                key, _, value = literal.partition("=")
                data.append((key, literal.becomes(value)))
            for path in generator.texts("envs"):
                file = tidy(path.file.parent / path)
                if file.is_file():
                    self.draft.found.read.append(file)
                    data += read_raw_env(file).items()
        for patch in kustomization.maps("patches"):
            if "patch" in patch:
                self.draft.found.notes.append(patch.note("an inline patch is not applied"))

    def add_workload(self, item: Map) -> Thing:
        namespace, name = _place(item)
        if _is_patch(item) and len(self.named[name]) == 1 and not namespace:
            return self.named[name][0]
        thing = self._thing("service", (namespace, name), item.file)
        thing.properties.setdefault("kind", str(item["kind"]))
        if not _is_patch(item) and type_of(_containers(item)[0].text("image")) == "database":
            thing.type = "database"
        if namespace:
            self.draft.link(thing, "DEPLOYED_TO", self.namespace(namespace, item.file), item.file)
        labels = _pod(item).map("metadata", "labels")
        for key in labels:
            self.labelled[namespace, key, labels.text(key)].add(thing)
        return thing

    def add_service(self, item: Map) -> None:
        place = _place(item)
        namespace, name = place
        spec = item.map("spec")
        spec.check_spelling(("selector", "externalName"))
        selector = spec.map("selector")
        behind: list[Thing] = []
        if selector:
            for near in _near(namespace):
                sets = [self.labelled[near, key, selector.text(key)] for key in selector]
                smallest, *others = sorted(sets, key=len)
                if not behind:
                    behind = sorted(smallest.intersection(*others), key=lambda thing: thing.name)
        if host := spec.text("externalName").lower().rstrip("."):
            behind = self._resolve(hosts.Mention(host, True), namespace, item.file)
        if not behind and place in self.services:
            return
        if len(behind) == 1:
            behind[0].aliases.add(name)
        elif name not in (thing.name for thing in behind):
            # Versions behind one Service are different things, and none of them is the Service.
            front = self._thing("service", place, item.file)
            for thing in behind:
                self.draft.link(front, "DEPENDS_ON", thing, item.file)
                self.fronts.add((front, thing))
            behind = [front]
        self.services[place] = list(dict.fromkeys(self.services.get(place, []) + behind))

    def add_ingress(self, item: Map) -> None:
        ingress = self._thing("ingress", _place(item), item.file)
        spec = item.map("spec")
        spec.check_spelling(("rules", "defaultBackend", "backend"))
        if served := sorted({rule.text("host") for rule in spec.maps("rules")} - {""}):
            ingress.properties["hosts"] = ", ".join(served)
        for part in descend(spec):
            if "service" in part or "serviceName" in part:
                name = part.text("serviceName") or part.map("service").required("name")
                host = hosts.Mention(str(name), True)
                for thing in self._resolve(host, _place(item)[0], item.file):
                    self.draft.link(ingress, "CALLS", thing, item.file)

    def add_route(self, item: Map) -> None:
        """Adds a route of the Gateway API. Its gateways call it, and it calls its backends."""
        namespace = _place(item)[0]
        spec = item.map("spec")
        route = self._thing("ingress", _place(item), item.file)
        spec.check_spelling(("parentRefs", "hostnames", "rules"))
        if served := sorted(spec.texts("hostnames")):
            route.properties["hosts"] = ", ".join(served)
        for parent in spec.maps("parentRefs"):
            if parent.text("kind") in ("", "Gateway"):
                place = str(parent.text("namespace") or namespace), str(parent.required("name"))
                self.draft.link(self._thing("ingress", place, item.file), "CALLS", route, item.file)
        for rule in spec.maps("rules"):
            rule.check_spelling(("backendRefs",))
            mirrors = [each.map("requestMirror", "backendRef") for each in rule.maps("filters")]
            for backend in filter(None, rule.maps("backendRefs") + mirrors):
                kind = backend.text("kind")
                if kind not in ("", "Service"):
                    self.draft.found.notes.append(kind.note(f"a `{kind}` backend is not followed"))
                    continue
                name = str(backend.required("name"))
                space = backend.text("namespace")
                host = hosts.Mention(f"{name}.{space}.svc" if space else name, True)
                for thing in self._resolve(host, namespace, item.file):
                    self.draft.link(route, "CALLS", thing, item.file)

    def connect(self, thing: Thing, item: Map) -> None:
        """Links a workload to the hosts that its settings name."""
        namespace = _place(item)[0]
        if not namespace and thing.scope != "default":
            namespace = thing.scope
        for key, value in self._settings(thing, item, namespace):
            for mention in hosts.in_setting(key, value, thing.name):
                targets = self._resolve(mention, namespace, value.file)
                if not any(t is thing or (t, thing) in self.fronts for t in targets):
                    for target in targets:
                        self.draft.link(thing, "DEPENDS_ON", target, value.file)

    def _resolve(self, mention: hosts.Mention, namespace: str, file: Path) -> list[Thing]:
        """The things that a host stands for.

        A cluster name is `[pod.]service[.namespace[.svc[.domain]]]`.
        """
        host, *suffix = re.split(r"\.svc(?:\.|$)", mention.host, maxsplit=1)
        *before, last = host.split(".")
        places = [(near, last) for near in _near(namespace)] if not before else []
        if 1 <= len(before) <= 2:
            places = [(last, before[-1])]
            # Without `.svc`, `redis.io` is no Service of an unstated namespace.
            if suffix or last == "default" or ("namespace", "default", last) in self.things:
                places.append(("", before[-1]))
            if len(before) == 1 and re.search(r"-\d+$", before[0]):
                places += [(near, last) for near in _near(namespace)]
        for place in places:
            if place in self.services:
                return self.services[place]
        for space, name in places:
            if thing := self.things.get(("service", space or "default", name)):
                return [thing]
        if not mention.certain:
            return []
        if suffix and before:
            host = before[-1] if last == (namespace or "default") else f"{before[-1]}.{last}"
        return [self.draft.external(host, file, "kubernetes", namespace or "default")]

    def _config(self, thing: Thing, reference: Map, namespace: str) -> list[tuple[str, Text]]:
        """The entries of the ConfigMap that a reference names. A missing ConfigMap is noted."""
        if not (name := reference.text("name")):
            return []
        for near in _near(namespace):
            if (near, name) in self.config:
                return self.config[near, name]
        self.draft.found.notes.append(name.note(f"the ConfigMap `{name}` is not in these files"))
        thing.lacks(f"ConfigMap {name}")
        return []

    def _settings(self, thing: Thing, item: Map, namespace: str) -> Iterator[tuple[str, Text]]:
        """A workload's variables, commands and mounted files, by key. A command's key is empty."""
        for container in _containers(item):
            container.check_spelling(("env", "envFrom", "command", "args"))
            # Overlays may give one name several values, and each of them counts.
            env: dict[str, list[Text]] = defaultdict(list)
            for source in container.maps("envFrom"):
                for key, value in self._config(thing, source.map("configMapRef"), namespace):
                    env[source.text("prefix") + key].append(value)
            for variable in container.maps("env"):
                variable.check_spelling(("name", "value", "valueFrom"))
                name = variable.text("name")
                source = variable.map("valueFrom", "configMapKeyRef")
                entries = self._config(thing, source, namespace)
                values = [value for key, value in entries if key == source.text("key")]
                if variable.map("valueFrom", "fieldRef").text("fieldPath") == "metadata.namespace":
                    values = [name.becomes(namespace or "default")]
                env[name] = values or [_expand(variable.text("value"), env)]
            yield from ((key, value) for key, values in env.items() for value in values)
            if words := container.each("command") + container.each("args"):
                if odd := next((word for word in words if not isinstance(word, Text)), None):
                    raise odd.error("a command is a list of single values")
                yield "", _expand(words[0].becomes(" ".join(words)), env)
        for volume in _pod(item).map("spec").maps("volumes"):
            for source in (volume, *volume.map("projected").maps("sources")):
                mount = source.map("configMap")
                keys = {entry.text("key") for entry in mount.maps("items")}
                for key, value in self._config(thing, mount, namespace):
                    if not keys or key in keys:
                        yield key, value


def _expand(text: Text, env: dict[str, list[Text]]) -> Text:
    """Fills in `$(NAME)`, and what a shell would. An unknown name stays, and is no host."""
    size = len(text)

    def value(match: re.Match[str]) -> str:
        nonlocal size
        values = env.get(match[1] or match[2] or match[3], [""])
        size += len(values[0])
        if size > MAX_VALUE:
            raise text.error("its variables expand too far")
        return values[0] or "$unknown"

    return text.becomes(re.sub(r"\$(?:\(([\w.-]+)\)|\{(\w+)\}|(\w+))", value, text))
