"""A PostgreSQL server that a test may kill, freeze and restart."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.conftest import unavailable

PASSWORD = "correct-horse"


@contextmanager
def running(primary=None):
    if not os.environ.get("TIDEGATE_POSTGRES_BIN") or sys.platform != "linux":
        unavailable("on Linux, set TIDEGATE_POSTGRES_BIN to the folder that holds initdb and postgres")
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="tidegate-server.", dir="/tmp") as folder:
        server = Server(os.environ["TIDEGATE_POSTGRES_BIN"], folder, primary)
        try:
            server.start()
            yield server
        finally:
            server.stop()


class Server:
    """Listens on loopback only, and asks for a password. With `primary`, it is a streaming replica of that server."""

    def __init__(self, binaries, folder, primary):
        self._binaries = Path(binaries)
        self._process = None
        self._options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            shutil.chown(folder, nobody.pw_uid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        if primary:
            self._create("pg_basebackup", "--dbname", primary.url(), "--write-recovery-conf", "--checkpoint=fast")
        else:
            Path(folder, "password").write_text(PASSWORD)
            Path(folder, "password").chmod(0o644)
            self._create("initdb", "-U", "postgres", "--pwfile=password", "--auth=password", "-E", "UTF8", "--locale=C")

    def url(self, user="postgres", password=PASSWORD, database="postgres"):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def run(self, *statements):
        """The rows of the last statement, if it has any."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursors = [connection.execute(statement) for statement in statements]
            return cursors[-1].fetchall() if cursors[-1].description else None

    def start(self):
        # With these settings a crash loses the last seconds of commits, unless the client asks for better.
        lax = ["--synchronous_commit=off", "--wal_writer_delay=10s"]
        command = [self._binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *lax]
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            if self._process is None or self._process.poll() is not None:  # it exits until its killed backends are gone
                self._process = subprocess.Popen(command, **self._options)
            with suppress(psycopg.OperationalError):
                self.run("SELECT 1")
                return
            time.sleep(0.05)
        raise TimeoutError("PostgreSQL did not start")

    def stop(self):
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    @contextmanager
    def killed(self):
        _signal_all(self._freeze(), signal.SIGKILL)
        self._process.wait()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open and new ones are accepted, but nothing answers."""
        processes = self._freeze()
        try:
            yield
        finally:
            _signal_all(processes, signal.SIGCONT)

    def _create(self, program, *flags):
        subprocess.run([self._binaries / program, "-D", "data", "--no-sync", *flags], check=True, **self._options)

    def _freeze(self):
        parent = self._process.pid
        os.kill(parent, signal.SIGSTOP)
        os.waitpid(parent, os.WUNTRACED)  # from here on it starts no more backends
        children = [int(pid) for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]
        _signal_all(children, signal.SIGSTOP)
        return [*children, parent]


def _signal_all(processes, number):
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
