"""Makes an archive that tests/system/format_test.c opens:

    /usr/bin/python3 tests/system/format/record.py build/facet tests/system/format/2.tar.xz

Run it once for a new format or new methods, into a new file. Once released, an archive is never
made again, since it stands for what users have stored and deployed. It needs python3-msgpack.

    data/      a primary's data directory, copied while it ran, so its last writes are in the log
    backup/    its archive: a backup of the empty store, all the log, and a backup of the same moment
    follower/  its standby's data directory, which was stopped halfway
    tokens     a file of tokens
    calls      msgpack: the time, and lists of requests as they were sent with the replies they got

Release 1 made 1.tar.gz, which has only what release_1.py says, and no log or follower.
"""

import shutil
import socket
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import release_1
import release_2
from release_1 import Call

ANYTHING = "(varies)"  # In a recorded reply: any value will do.
ALWAYS_VARIES = {"message", "cursor"}


class Server:
    def __init__(self, facet: Path, folder: Path, token: str, **settings: object) -> None:
        settings |= {"tokens": folder / "tokens", "plugins": facet.parent / "plugins"}
        config = folder / "facet.conf"
        config.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        self.process = subprocess.Popen(
            [str(facet), "serve", "--listen", "tcp://127.0.0.1:0", "--config", str(config)],
            cwd=folder,
            env={"FACET_TOKEN": token},
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self.process.stderr is not None
        ready = next(line for line in self.process.stderr if "ready on" in line)
        self.url = ready.split()[-1]
        self.socket = socket.create_connection(("127.0.0.1", int(ready.split(":")[-1])))
        self.socket.sendall(b"\0SP\0\0\x30\0\0")
        self.socket.recv(8, socket.MSG_WAITALL)
        self.token = token

    def exchange(self, method: str, params: dict[str, Any]) -> tuple[bytes, Any]:
        request = msgpack.packb({"method": method, "params": params, "token": self.token})
        self.socket.sendall(struct.pack(">QI", len(request) + 4, 0x80000001) + request)
        (size,) = struct.unpack(">Q", self.socket.recv(8, socket.MSG_WAITALL))
        return request, msgpack.unpackb(self.socket.recv(size, socket.MSG_WAITALL)[4:])

    def wait_for(self, job: int) -> None:
        while self.exchange("jobs", {"job": job})[1]["result"]["jobs"][0]["state"] == "running":
            time.sleep(0.01)

    def settle(self) -> None:
        """Waits until several sweeps have found nothing to do, and the followers have it all."""
        before, now = None, 0
        while now != before:
            time.sleep(3)
            before, now = now, self.exchange("status", {})[1]["result"]["position"]

    def close(self) -> None:
        self.socket.close()
        self.process.terminate()
        self.process.communicate()


def mask(value: Any, names: set[str]) -> Any:
    if isinstance(value, dict):
        value.pop("seconds_left", None)  # A job has it only once it has made progress.
        value.pop("backup_age_ms", None)  # It comes from a file's time, which is not kept.
        return {key: ANYTHING if key in names else mask(each, names) for key, each in value.items()}
    return [mask(each, names) for each in value] if isinstance(value, list) else value


def recorder(server: Server, records: list[object]) -> Call:
    def call(method: str, /, varies: str = "", fails: bool = False, **params: Any) -> Any:
        request, reply = server.exchange(method, params)
        assert ("error" in reply) == fails, (method, params, reply)
        result = reply.get("result", {})
        masked = ALWAYS_VARIES | set(varies.split())
        if "job" in result and "rate" not in params:
            server.wait_for(result["job"])
            masked.add("job")
        records.append({"request": request, "reply": mask(reply, masked)})
        return result

    return call


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def copy_data(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("LOG*", "*audit*"))


def fill(start: Callable[..., Server], folder: Path) -> None:
    with closing(start(data="live", archive=folder / "archive")) as primary:
        call = recorder(primary, [])
        primary.settle()
        release_1.fill(call)
        release_2.fill(call)
        with closing(start(data="following", follow=primary.url)):
            primary.settle()
        copy_data(folder / "following", folder / "follower")
        release_2.fill_crowd(call)
        primary.settle()
        release_2.fill_last(call)
        release_1.fill_unfinished(call)
        copy_data(folder / "live", folder / "data")
        call("backup", directory=str(folder / "archive"))
    (folder / "archive").rename(folder / "backup")


def record(
    start: Callable[..., Server], data: Path, *scripts: Callable[[Call], None]
) -> list[object]:
    """No sweep runs, as in the test."""
    records: list[object] = []
    with tempfile.TemporaryDirectory() as work:
        copy_data(data, Path(work, "data"))
        with closing(start(data=Path(work, "data"), sweep_interval="1h")) as server:
            for script in scripts:
                script(recorder(server, records))
    return records


def main(facet: Path, archive: Path, folder: Path) -> None:
    create = [str(facet), "token", "create", "all", "--admin=*", "--follow", "--tokens=tokens"]
    token = subprocess.check_output(create, cwd=folder, text=True).strip()
    start = partial(Server, facet, folder, token)
    fill(start, folder)
    recording = {
        "now": time.time_ns() // 10**6,
        "token": token,
        "calls": record(start, folder / "data", release_1.ask, release_2.ask),
        "primary": record(start, folder / "data", release_2.ask_primary),
        "follower": record(start, folder / "follower", release_2.ask_follower),
    }
    (folder / "calls").write_bytes(msgpack.packb(recording))
    with tarfile.open(archive, "x:xz") as tar:
        for name in ("data", "backup", "follower", "tokens", "calls"):
            tar.add(folder / name, name, filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(work))
