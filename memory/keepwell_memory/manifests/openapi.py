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
        operations, urls = [], [f"http://{document.text('host')}", *_urls(document)]
        paths = refs.follow(document.map("paths"))
        for path in paths:
            if not path.startswith("x-"):
                item = refs.follow(paths.map(path))
                urls += _urls(item)
                for method in filter(_METHODS.__contains__, item):
                    operations.append(f"{method.upper()} {path}")
                    urls += _urls(item.map(method))
        served = sorted(set(map(hosts.of_url, urls)) - {""})
        for key, values in ("hosts", served), ("operations", operations):
            if values:
                service.properties[key] = ", ".join(values)
        service.aliases |= {
            h for h in served if not (hosts.is_local(h) or _PLACEHOLDER.fullmatch(h))
        }


def _urls(part: Map) -> Iterator[str]:
    for server in part.maps("servers"):
        url, variables = str(server.text("url")), server.map("variables")
        for name in variables:
            url = url.replace(f"{{{name}}}", variables.map(name).text("default"))
        yield f"http:{url}" if url.startswith("//") else url
