"""AsyncAPI 2 and 3: which channels an app consumes, and which it publishes to."""

import re
from collections.abc import Iterator

from keepwell_memory.manifests import apis
from keepwell_memory.manifests.documents import Map
from keepwell_memory.manifests.draft import Draft, Thing
from keepwell_memory.manifests.files import Manifest
from keepwell_memory.manifests.refs import REMOTE, Refs
from keepwell_memory.text import names

# Version 2 says what others may do: they publish, so the app consumes.
_VERSION_2 = {"publish": "CONSUMES", "subscribe": "PUBLISHES_TO"}
# The relation to the operation's channel, and to that of its reply.
_VERSION_3 = {"receive": ("CONSUMES", "PUBLISHES_TO"), "send": ("PUBLISHES_TO", "CONSUMES")}


def read(manifests: list[Manifest], draft: Draft) -> None:
    refs = Refs(draft.found)
    channels: dict[tuple[str, ...], Thing] = {}
    for app, document in apis.services(manifests, draft, refs):
        version = document.required("asyncapi")
        if version[0] not in "23":
            raise version.error("only AsyncAPI 2 and 3 can be read")
        document.check_spelling(("channels", "operations"))
        spellings: dict[tuple[str, ...], str] = {}
        uses = _uses_2 if version[0] == "2" else _uses_3
        for relation, address in uses(document, refs):
            if not names.key(address):  # Such as `/`, which every WebSocket server has.
                address = f"{address} (channel of {app.name})"
            # Apps may name a parameter differently, but `orders.*` isn't `orders` or `orders.>`.
            shape = re.sub(r"\{[^}]*\}", "*", address)
            identity = (*map(names.key, re.split(r"[*#+>]", shape)), *re.findall("[#>]", shape))
            # Two spellings in one document are two channels on purpose.
            if spellings.setdefault(identity, shape) != shape:
                identity = ("", "", shape)
            if identity not in channels:
                channels[identity] = draft.add(Thing(str(address), "queue", document.file))
            draft.link(app, relation, channels[identity], document.file)


def _uses_2(document: Map, refs: Refs) -> Iterator[tuple[str, str]]:
    """Each relation that an AsyncAPI 2 app has to a channel, and the channel's address."""
    channels = refs.follow(document.map("channels"))
    for address in channels:
        channel = refs.follow(channels.map(address))
        channel.check_spelling(tuple(_VERSION_2))
        for action, relation in _VERSION_2.items():
            if action in channel or action in channels.map(address):
                yield relation, address


def _uses_3(document: Map, refs: Refs) -> Iterator[tuple[str, str]]:
    """Each relation that an AsyncAPI 3 app has to a channel, and the channel's address."""
    operations = refs.follow(document.map("operations"))
    for name in operations:
        operation = refs.follow(operations.map(name))
        if not operation:
            continue
        action = operation.required("action")
        if action not in _VERSION_3:
            raise action.error("`action` must be `send` or `receive`")
        there, back = _VERSION_3[action]
        ref = operation.map("channel").required("$ref")
        channel = refs.follow(operation.map("channel"))
        channel.check_spelling(("address",))
        # Where the address is unknown, the channel's id is the best name that there is.
        if channel.tag != REMOTE:
            yield there, channel.text("address") or ref.rpartition("/")[2].replace("~1", "/")
        reply = refs.follow(operation.map("reply"))
        if address := refs.follow(reply.map("channel")).text("address"):
            yield back, address
