"""The ledger's tables. All content is in `body`, `name` and `data` columns, which a key seals."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

# The names have a prefix, because an app may keep its own tables in the same database.
metadata = MetaData()

# The store's format version, its embedder, its keyring, and whether it has used a Chroma server.
settings = Table(
    "keepwell_settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# `user_id`, here and below, is a digest. Erasing renews `epoch`, which voids every view and thread.
users = Table(
    "keepwell_users",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("name", LargeBinary),
    Column("epoch", Text, nullable=False),
)

# `version` counts a user's changes, which take a lock and so commit in order.
# `slot` and `vector` are digests, to look rows up by. `due` is when upkeep has work on the item,
# and `tries` how often that failed. `said` is when it was last said, if it may grow too old.
# `since` is when a fact began. `content` is the version under which its record is kept.
# Of a forgotten item, only the id is left and, of a message, its slot and its `parent`'s id.
# The same is left of one that has `expired`.
items = Table(
    "keepwell_items",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("slot", LargeBinary),
    Column("vector", LargeBinary),
    Column("due", Double),
    Column("tries", BigInteger, nullable=False),
    Column("forgotten", Boolean, nullable=False),
    Column("content", BigInteger),
    Column("aside", Boolean, nullable=False, server_default=false()),
    Column("parent", Text),
    Column("said", Double),
    Column("expired", Boolean, nullable=False, server_default=false()),
    Column("since", Double),
    Index("keepwell_items_by_slot", "user_id", "kind", "slot"),
)
items_in_order = Index("keepwell_items_in_order", items.c.user_id, items.c.version, items.c.kind)
items_by_age = Index("keepwell_items_by_age", items.c.said)
_has_begun = items.c.since.is_not(None)
facts_in_order = Index(
    "keepwell_facts_in_order",
    *items.c["user_id", "since", "version"],
    sqlite_where=_has_begun,
    postgresql_where=_has_begun,
)
_is_due = items.c.due.is_not(None)
items_due = Index(
    "keepwell_items_due",
    *items.c["user_id", "kind", "tries", "said", "version", "due"],
    sqlite_where=_is_due,
    postgresql_where=_is_due,
)

# Each item's record, as JSON. It is a table apart so that its rows never change size: see `shred`.
contents = Table(
    "keepwell_contents",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

# Keyed by the digest of the text, so that identical text is embedded once.
vectors = Table(
    "keepwell_vectors",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("embedder", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# The threads that have checkpoints (`in_use`), or from which something was forgotten. `stamp`
# changes each time, and `wipe` when all of the thread was. While `queued` is set, the checkpoints
# are still to be purged, and `erased` has the ids of messages that erasing the user took. `body`
# names the user and the thread, for as long as it is in use or queued.
# `since` is when the oldest turn in the checkpoints began, and `expired_before` the time up to
# which its turns are too old. `by_age` says that nothing but expiry has queued it.
purges = Table(
    "keepwell_purges",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("thread", LargeBinary, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("queued", Double, index=True),
    Column("body", LargeBinary),
    Column("wipe", Text),
    Column("erased", Text),
    Column("in_use", Boolean, nullable=False, server_default=false()),
    Column("since", Double),
    Column("expired_before", Double),
    Column("by_age", Boolean, nullable=False, server_default=false()),
)

# Who holds the keyed values of each namespace, by the digest of each part that may name a user.
namespaces = Table(
    "keepwell_namespaces",
    metadata,
    Column("part", Text, primary_key=True),
    Column("thread", LargeBinary, primary_key=True),
    Column("user_id", Text, primary_key=True, index=True),
)

# The users whose memory an app has shared with others. Theirs doesn't expire.
scopes = Table("keepwell_scopes", metadata, Column("user_id", Text, primary_key=True))

# A lock. Who is running the first turn of a thread, before any checkpoint says whose it is.
starts = Table(
    "keepwell_starts",
    metadata,
    Column("thread", LargeBinary, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("expires", Double, nullable=False),
)

# What upkeep has used of a user's allowance, on the last day that it ran.
usage = Table(
    "keepwell_usage",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("what", Text, primary_key=True),
    Column("day", BigInteger, nullable=False),
    Column("count", BigInteger, nullable=False),
)

# Forgotten vectors that a Chroma server may still have. An empty digest is all of the user's.
stale_vectors = Table(
    "keepwell_stale_vectors",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
)
