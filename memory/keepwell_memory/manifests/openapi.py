"""OpenAPI 3 and Swagger 2: a service, its hosts and its operations. They name no dependencies."""

import re
from collections.abc import Iterator

from keepwell_memory.manifests import apis, hosts
from keepwell_memory.manifests.documents import Map
from keepwell_memory.manifests.draft import Draft
from keepwell_memory.manifests.files import Manifest
from keepwell_memory.manifests.refs import Refs

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_PLACEHOLDER = re.compile(r"(.*\.)?example(\.(com|org|net))?|.*\.(swaggerhub\.com|invalid)")


def read(manifests: list[Manifest], draft: Draft) -> None:
    refs = Refs(draft.found)
    for service, document in apis.services(manifests, draft, refs):
        document.check_spelling(("paths", "servers"))
        operations = []
        urls = [f"http://{document.text('host')}", *_urls(document)]
        paths = refs.follow(document.map("paths"))
        for path in paths:
            if not path.startswith("x-"):
                item = refs.follow(paths.map(path))
                urls += _urls(item)
                for method in item:
                    if method in _METHODS:
                        operations.append(f"{method.upper()} {path}")
                        urls += _urls(item.map(method))
        served = sorted(set(map(hosts.of_url, urls)) - {""})
        if served:
            service.properties["hosts"] = ", ".join(served)
        if operations:
            service.properties["operations"] = ", ".join(operations)
        for host in served:
            if not hosts.is_local(host) and not _PLACEHOLDER.fullmatch(host):
                service.aliases.add(host)


def _urls(part: Map) -> Iterator[str]:
    for server in part.maps("servers"):
        url = str(server.text("url"))
        variables = server.map("variables")
        for name in variables:
            url = url.replace(f"{{{name}}}", variables.map(name).text("default"))
        yield f"http:{url}" if url.startswith("//") else url
