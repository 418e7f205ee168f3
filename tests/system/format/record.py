"""Makes the archive that tests/system/format_test.c opens: record.py build/facet tests/system/format/1.tar.gz

Run it once for a new format or new methods, into a new file. An archive is never made again, since
it stands for what users have stored and deployed. It needs python3-msgpack.

    data/     a data directory, copied while its server ran, so its last writes are in the log
    backup/   a backup of the same moment
    tokens    a file of tokens
    calls     msgpack: the time, and requests as they were sent with the replies that they got
"""

import shutil
import socket
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

import msgpack
from calls import Call, ask, fill

ANYTHING = "(varies)"  # In a recorded reply: any value will do.
ALWAYS_VARIES = {"message", "cursor"}


class Server:
    def __init__(self, facet: Path, folder: Path, token: str) -> None:
        config = folder / "facet.conf"
        config.write_text(f"tokens = {folder / 'tokens'}\nplugins = {facet.parent / 'plugins'}\n")
        flags = ["--data", str(folder / "live"), "--config", str(config)]
        self.process = subprocess.Popen(
            [str(facet), "serve", "--listen", "tcp://127.0.0.1:0", *flags],
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self.process.stderr is not None
        ready = next(line for line in self.process.stderr if "ready on" in line)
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

    def stop(self) -> None:
        self.socket.close()
        self.process.terminate()
        self.process.communicate()


def mask(value: Any, names: set[str]) -> Any:
    if isinstance(value, dict):
        value.pop("seconds_left", None)  # A job has it only once it has made progress.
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


def main(facet: Path, archive: Path, folder: Path) -> None:
    create = [str(facet), "token", "create", "all", "--admin=*", f"--tokens={folder / 'tokens'}"]
    token = subprocess.check_output(create, text=True).strip()
    server = Server(facet, folder, token)
    try:
        call = recorder(server, [])
        fill(call)
        logs = shutil.ignore_patterns("LOG*", "*audit*")
        shutil.copytree(folder / "live", folder / "data", ignore=logs)
        call("backup", directory=str(folder / "backup"))
    finally:
        server.stop()

    shutil.rmtree(folder / "live")
    shutil.copytree(folder / "data", folder / "live")
    records: list[object] = []
    now = time.time_ns() // 10**6
    server = Server(facet, folder, token)
    try:
        ask(recorder(server, records))
    finally:
        server.stop()
    (folder / "calls").write_bytes(msgpack.packb({"now": now, "token": token, "calls": records}))
    with tarfile.open(archive, "x:gz") as tar:
        for name in ("data", "backup", "tokens", "calls"):
            tar.add(folder / name, name, filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(work))
