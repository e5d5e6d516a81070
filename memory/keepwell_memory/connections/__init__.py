"""Where a store is, and how to connect to it. The ledger and the checkpointers share these."""

import re
from importlib.util import find_spec

from keepwell_memory.errors import SetupError, StoreError

LOCK_TIMEOUT = 60
PATIENCE = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 30_000}
"""libpq's settings by which a server that has vanished gives an error, not a hang."""

# The first half of each advisory lock's key, which keeps ours apart from an app's.
STORE_LOCK, WRITER_LOCK, WORKER_LOCK, CHECKPOINTER_LOCK = range(0x6B770, 0x6B774)


def is_folder(location: str) -> bool:
    """Whether a location is a folder's path.

    A mistyped URL, or libpq's `host=...`, must not quietly become a folder.
    """
    return bool(location.strip()) and not re.search(r"://|^[^/\\]{2,}[:=@]", location)


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def conninfo(url: str) -> str:
    """The URL as libpq reads it, with our defaults for what it doesn't set."""
    if not find_spec("psycopg"):
        raise SetupError("PostgreSQL needs Keepwell's `postgres` extra.")
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict, make_conninfo

    try:
        return make_conninfo("", **{**PATIENCE, **conninfo_to_dict(url), "client_encoding": "utf8"})
    except ProgrammingError:  # Its message may quote the password.
        raise StoreError(
            "The PostgreSQL URL is malformed. Are its special signs escaped?"
        ) from None
