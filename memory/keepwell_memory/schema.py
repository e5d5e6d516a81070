"""The ledger's tables. All that a user said is in `items.body` and `vectors.data`."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# The store's format version and the name of its embedder.
settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# `version` counts a user's changes. Raising it locks the row, so versions commit in order.
# A new `epoch` tells every process that its views of this user are void.
users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("epoch", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
)

# `body` is a record as JSON. `slot` and `vector` are digests, to look rows up by.
items = Table(
    "items",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("slot", LargeBinary),
    Column("vector", LargeBinary),
    Column("body", LargeBinary),
    Index("items_by_version", "user_id", "kind", "version"),
    Index("items_by_slot", "user_id", "kind", "slot"),
)

# Keyed by the digest of the text, so that identical text is embedded once.
vectors = Table(
    "vectors",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("embedder", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
