import pytest

from keepwell_memory import InvalidInputError

VERSION_3 = """\
asyncapi: 3.0.0
info: {title: Public API}
channels:
  asked: {$ref: "common.yaml#/a~1b"}
  answered: {address: orders.priced}
  far: {$ref: "https://me:hunter2@specs.io/c.yaml"}
operations:
  price:
    action: receive
    channel: {$ref: "#/channels/asked"}
    reply: {channel: {$ref: "#/channels/answered"}}
  tell: {action: send, channel: {$ref: "#/channels/far"}}
components: {schemas: {Tree: {items: {$ref: "#/components/schemas/Tree"}}}}
"""
COMMON = {"common.yaml": "a/b: {address: orders.created}"}


def test_version_2_is_written_from_the_other_side(edges):
    text = """
    asyncapi: 2.6.0
    info: {title: Billing}
    channels: {orders: {publish: {}}, orders.*: {subscribe: {}}, idle: {}}
    """
    assert edges({"a.yaml": text}) == {
        "Billing CONSUMES orders",
        "Billing PUBLISHES_TO orders.*",
    }


def test_version_3_with_references(scan, edges):
    files = {"a.yaml": VERSION_3, **COMMON}
    assert edges(files) == {
        "Public API CONSUMES orders.created",
        "Public API PUBLISHES_TO orders.priced",
    }
    found = scan(files)
    assert [file.name for file in found.read] == ["a.yaml", "common.yaml"]
    assert found.skipped == {}
    [note] = found.notes
    assert note.endswith("line 6: a remote `$ref` to specs.io is not fetched.")


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ("channels/answered", "channels/anwsered", "line 11: .* isn't there"),
        ("common.yaml", "gone.yaml", "line 4: .* no file"),
        ("common.yaml#/a~1b", "#/channels/asked", "line 4: .* circle"),
        ("common.yaml#/a~1b", "#/channels/asked/x", "line 4: .* circle"),
        ("receive", "recieve", "line 9: `action`"),
        ("operations", "operatoins", "line 7: .* did you mean"),
    ],
)
def test_a_mistake_gives_its_line(scan, right, wrong, problem):
    with pytest.raises(InvalidInputError, match=problem):
        scan({"a.yaml": VERSION_3.replace(right, wrong), **COMMON})


def test_a_url_reaches_the_service_that_openapi_describes(scan, edges):
    files = {
        "pay.yaml": """
        openapi: 3.1.0
        info: {title: Payments}
        servers:
          - {url: "https://me:hunter2@{region}.pay.io/v1", variables: {region: {default: eu}}}
          - {url: "http://localhost:80"}
          - {url: /v1}
        paths: {/charges: {parameters: [], get: {}, post: {}}}
        """,
        "compose.yaml": "services: {web: {image: a, environment: [PAY=https://eu.pay.io]}}",
    }
    assert edges(files) == {"web > Payments"}
    node = scan(files).edges[0].object
    assert node.aliases == ("eu.pay.io",)
    assert node.properties == {
        "hosts": "eu.pay.io, localhost",
        "operations": "GET /charges, POST /charges",
    }


def test_a_generated_title_gives_way_to_the_file(scan):
    text = "swagger: 2.0\ninfo: {title: OpenAPI definition}\nhost: api.example.com:443"
    files = {"cart.openapi.yml": text, "orders/docs/swagger.yaml": text}
    assert [(n.name, n.aliases) for n in scan(files).nodes] == [("cart", ()), ("orders", ())]
    assert [scan({}, name).nodes[0].name for name in files] == ["cart", "orders"]


def test_one_title_twice_is_two_services(scan):
    text = "openapi: 3.0.0\ninfo: {title: Acme}"
    assert [node.name for node in scan({"a.yaml": text, "b.yaml": text}).nodes] == ["a", "b"]
