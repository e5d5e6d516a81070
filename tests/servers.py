"""Real servers on loopback ports, which a test can kill and start again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg

BIN = Path(sys.executable).parent


class MissingError(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def eventually(condition, seconds=90):
    deadline = time.time() + seconds
    while not (result := condition()):
        assert time.time() < deadline, "It didn't happen in time."
        time.sleep(0.1)
    return result


def program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if not (found := shutil.which(name, path=os.pathsep.join([*debian, *os.get_exec_path()]))):
        raise MissingError(f"{name} is not installed")
    return found


class Server:
    user = None

    def __init__(self, folder=None):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(dir=folder))
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        if self.user:
            shutil.chown(self.folder, self.user)

    def start(self):
        self.process = subprocess.Popen(
            self.command(),
            cwd=self.folder,
            user=self.user,
            stdout=self.log,
            stderr=self.log,
            start_new_session=True,
        )
        eventually(self._is_up)

    def _is_up(self):
        self.log.seek(0)
        assert self.process.poll() is None, self.log.read().decode()
        with suppress(OSError, httpx.HTTPError, psycopg.OperationalError):
            self.ping()
            return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        self.log.close()
        shutil.rmtree(self.folder)


class Postgres(Server):
    user = "nobody" if os.getuid() == 0 else None  # It refuses to run as root.

    options = ("-c", "fsync=off")  # No test cuts the power.

    def command(self):
        if not (self.folder / "data").exists():
            init = [program("initdb"), "data", "-U", "keepwell", "-A", "trust", "-E", "UTF8", "-N"]
            subprocess.run(init, cwd=self.folder, user=self.user, check=True, stdout=self.log)
        return [
            program("postgres"),
            "-D",
            "data",
            "-p",
            str(self.port),
            "-h",
            "127.0.0.1",
            "-k",
            "",
            *self.options,
        ]

    def url(self, database="postgres"):
        return f"postgresql://keepwell@127.0.0.1:{self.port}/{database}"

    def ping(self):
        psycopg.connect(self.url()).close()

    def new_database(self):
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {(name := 'k' + uuid.uuid4().hex)}")
        return self.url(name)

    def kill(self):
        """As a crash, which takes its children along."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


class Redis(Server):
    def command(self):
        durable = ["--appendonly", "yes"]
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), *durable]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def ping(self):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"PING\r\n")
            if b"PONG" not in connection.recv(100):
                raise ConnectionError


class Chroma(Server):
    def command(self):
        return [
            BIN / "chroma",
            "run",
            "--path",
            "data",
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def ping(self):
        httpx.get(f"{self.url}/api/v2/heartbeat").raise_for_status()

    def records(self):
        api = f"{self.url}/api/v2/tenants/default_tenant/databases/default_database/collections"
        everything = {"include": ["documents", "metadatas"]}
        pages = [
            httpx.post(f"{api}/{c['id']}/get", json=everything).json()
            for c in httpx.get(api).json()
        ]
        return [
            row for p in pages for row in zip(p["ids"], p["documents"], p["metadatas"], strict=True)
        ]


@contextmanager
def serving(command, folder, **env):
    """A web server, on the port that it is given last."""
    url = f"http://127.0.0.1:{(port := free_port())}"

    def is_up():
        assert server.poll() is None, (folder / "server.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/openapi.json")

    with (folder / "server.log").open("w") as log:
        command = [*command, "--port", str(port)]
        server = subprocess.Popen(command, cwd=folder, env=os.environ | env, stdout=log, stderr=log)
    try:
        eventually(is_up)
        yield url
    finally:
        server.send_signal(signal.SIGINT)
        server.wait(60)


def dev_server(project, config="langgraph.json", **env):
    root = Path(__file__).parent.parent
    shutil.copy(root / config, project)
    shutil.copytree(root / "graphs", project / "graphs")
    command = [BIN / "langgraph", "dev", "--no-browser", "--no-reload", "--config", config]
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
    return serving(command, project, **quiet, **env)
