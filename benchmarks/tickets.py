"""How often the top hit is about the wrong product or version. The tickets are synthetic.

    uv run benchmarks/tickets.py

Each ticket is worded one way and asked about another. The graph is customer → product → version →
issue, and the app passes the product and version of the customer who asks as `entities`.
"""

import random
from collections import Counter
from itertools import product
from tempfile import TemporaryDirectory

import sets
from keepwell_memory import Memory

TICKETS, CUSTOMERS, QUERIES = 50_000, 1_000, 400
PRODUCTS = [
    f"{family} {line}"
    for family in ("Nimbus", "Orbit", "Quill", "Tundra", "Vela")
    for line in ("Sync", "Sync Pro", "Desk", "Vault")
]
VERSIONS = ("1.2", "1.12", "2.0", "2.1", "2.10", "3.0")
ISSUES = {
    "login loop": ("keeps sending me back to the sign-in page", "I can't get past logging in"),
    "slow export": ("takes an hour to export a report", "exporting is painfully slow"),
    "lost drafts": ("dropped my unsaved drafts", "my work vanished before I saved"),
    "start crash": ("crashes as soon as it opens", "it dies on launch"),
    "double billing": ("charged our card twice", "we were billed two times"),
    "missing mail": ("sends no notification emails", "alerts never reach my inbox"),
    "upload limit": ("rejects attachments over 10 MB", "big files won't upload"),
    "wrong zone": ("shows meetings an hour early", "the calendar times are off"),
    "blank print": ("prints empty pages", "printouts come out blank"),
    "battery drain": ("drains the laptop's battery", "it eats power"),
}
WORDINGS = (
    "{customer} reports that {release} {problem}.",
    "Since {customer} moved to {release}, it {problem}. We sent a workaround.",
    "Urgent, from {customer}: {release} {problem}, and a restart doesn't help.",
    "{customer} runs {product}, version {version}. It {problem}.",
)


def fill(user, rng):
    """Returns the product and version of each ticket."""
    releases = list(product(PRODUCTS, VERSIONS))
    customers = {f"customer-{n}": rng.choice(releases) for n in range(CUSTOMERS)}
    for customer, (name, _) in customers.items():
        user.relate(customer, "USES", name)
    for name, version in releases:
        user.relate(name, "HAS_VERSION", f"{name} {version}")
        for issue in ISSUES:
            user.relate(f"{name} {version}", "HAS_ISSUE", issue)
    about, tickets = {}, []
    for n, customer in enumerate(rng.choices(list(customers), k=TICKETS)):
        name, version = about[str(n)] = customers[customer]
        text = rng.choice(WORDINGS).format(
            customer=customer,
            product=name,
            version=version,
            release=f"{name} {version}",
            problem=rng.choice(list(ISSUES.values()))[0],
        )
        tickets.append({"id": str(n), "thread": str(n), "role": "user", "content": text})
    user.record(tickets)
    return about


if __name__ == "__main__":
    rng, wrong = random.Random(0), Counter()
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        about = fill(user := memory.user("support"), rng)
        for name, version in rng.choices(list(about.values()), k=QUERIES):
            problem = rng.choice(list(ISSUES.values()))[1]
            queries = {"names": f"{name} {version}: {problem}", "doesn't name": problem}
            for (kind, query), entities in product(queries.items(), ([], [f"{name} {version}"])):
                (hit,) = user.recall(query, limit=1, entities=entities)
                wrong[kind, bool(entities)] += about[hit.id] != (name, version)
    sets.print_table(
        ["wrong top hit, when the query", "without entities", "with entities"],
        [
            [
                f"{kind} the product and version",
                *(f"{wrong[kind, e] / QUERIES:.1%}" for e in (0, 1)),
            ]
            for kind in queries
        ],
    )
