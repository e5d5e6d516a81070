"""Whether public manifests give exactly their known dependencies. Exits with 1 if not.

uv run benchmarks/manifests.py DATA
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from keepwell_memory import Memory

DEPENDENCIES = {
    "online-boutique": {
        "frontend": """adservice cartservice checkoutservice currencyservice productcatalogservice
            recommendationservice shippingservice shoppingassistantservice""",
        "checkoutservice": """cartservice currencyservice emailservice paymentservice
            productcatalogservice shippingservice""",
        "recommendationservice": "productcatalogservice",
        "cartservice": "redis-cart",
        "loadgenerator": "frontend",
    },
    "voting-app": {"vote": "redis", "result": "db", "worker": "redis db"},
    "retail-store": {},
}
EXPECTED = {
    folder: {(a, "DEPENDS_ON", b) for a, needs in services.items() for b in needs.split()}
    for folder, services in DEPENDENCIES.items()
}
EXPECTED["social-media"] = {
    ("Comments Service", "CONSUMES", "comment/liked"),
    ("Notifications Service", "CONSUMES", "comment/liked"),
    ("Public API", "CONSUMES", "comment/liked"),
    ("Website Backend", "PUBLISHES_TO", "comment/liked"),
    # The data's notes list only that channel. These are the other operations in its documents.
    ("Comments Service", "PUBLISHES_TO", "comment/{commentId}/changed"),
    ("Website Backend", "CONSUMES", "comment/{commentId}/changed"),
    ("Website Backend", "CONSUMES", "like/comment"),
    ("Website Backend", "PUBLISHES_TO", "update/comment/likes"),
    ("Website WebSocket Client", "CONSUMES", "update/comment/likes"),
    ("Website WebSocket Client", "PUBLISHES_TO", "like/comment"),
}
ENTITIES = {"online-boutique": 13, "voting-app": 5, "retail-store": 4, "social-media": 9}


def is_right(folder):
    with TemporaryDirectory() as store, Memory.open(store) as memory:
        user = memory.user("u")
        entities = len(user.ingest(folder).entities)
        found = {(edge.subject, edge.relation, edge.object) for edge in user.relations()}
    expected = EXPECTED[folder.name]
    print(
        f"{folder.name}: {len(found & expected)} of {len(expected)} edges, "
        f"{len(found - expected)} extra, {entities} of {ENTITIES[folder.name]} entities"
    )
    for edge in sorted(found ^ expected):
        print("  extra:" if edge in found else "  missing:", *edge)
    return found == expected and entities == ENTITIES[folder.name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    root = parser.parse_args().data / "manifests"
    results = [is_right(root / name) for name in EXPECTED]
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
