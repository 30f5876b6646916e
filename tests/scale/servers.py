"""The servers of these tests, and the command as their client. Nothing here leaves loopback."""

import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from job.folders import COMMAND

from pixmill.engine import run

KEY, SECRET = "AKIAPIXMILLTESTKEY00", "pixmill/test+secret/never-to-be-shown"

# Run by every Python process on the cluster. An input's name says what reading it does.
TRAPS = """
import os, signal, sys, time

def spring(event, arguments):
    path = str(arguments[0]) if event == "open" else ""
    if path.endswith("kills-worker.png"):
        os.kill(os.getpid(), signal.SIGKILL)
    if path.endswith("kills-actor.png"):
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)
    if path.endswith("waits.png") and not os.path.exists(note := f"{path}.pids"):
        with open(f"{note}~", "w") as file:
            file.write(f"{os.getpid()} {os.getppid()}")
        os.rename(f"{note}~", note)
        time.sleep(60)

if any("job.worker" in word for word in sys.orig_argv):
    sys.addaudithook(spring)
"""


def sealed_environment(endpoint, folder):
    """This process's, with all that Ray and AWS clients would look up or report turned off."""
    theirs = ("AWS_", "AZURE_", "FSSPEC_", "RAY_")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(theirs)},
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "no_proxy": "127.0.0.1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "FSSPEC_CONFIG_DIR": folder,
        "RAY_TMPDIR": folder,
        "RAY_AUTH_TOKEN": "only-for-these-tests",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


class Bucket:
    """Seen through boto3, which pixmill does not use."""

    def __init__(self, client, name):
        self.client, self.name, self.url = client, name, f"s3://{name}"
        client.create_bucket(Bucket=name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def plant(self, key):
        """An empty object, without the time of a request."""
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(self.name, key, b"")

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def upload(self, folder, prefix):
        files = [path for path in folder.rglob("*") if path.is_file()]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda it: self.put(f"{prefix}/{it.relative_to(folder)}", it.read_bytes()), files))
        return f"{self.url}/{prefix}"

    def names(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [each["Key"] for page in pages for each in page.get("Contents", ())]

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def tree(self, prefix):
        """As `folders.tree`."""
        keys = (key for key in self.names(f"{prefix}/") if not key.endswith(".jsonl"))
        return {key.removeprefix(f"{prefix}/"): self.get(key) for key in keys}

    def deny(self, action):
        rule = {
            "Effect": "Deny",
            "Principal": "*",
            "Action": action,
            "Resource": f"arn:aws:s3:::{self.name}/*",
        }
        policy = {"Version": "2012-10-17", "Statement": [rule]}
        self.client.put_bucket_policy(Bucket=self.name, Policy=json.dumps(policy))


class Gate(BaseHTTPRequestHandler):
    """Stands before the S3 server. `server.rule(request)` gives a fault, or None to let the request pass."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        match fault := self.server.rule(self):
            case (status, code):
                text = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
                self.reply(status, {"Content-Length": len(text), "Connection": "close"}, text)
            case "stall":
                self.server.stalled.set()
                self.server.closing.wait()
            case "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                os.close(self.connection.detach())
            case None | "cut":
                behind = http.client.HTTPConnection(self.server.behind)
                headers = {name: value for name, value in self.headers.items() if name != "Expect"}
                behind.request(self.command, self.path, body, headers)
                reply = behind.getresponse()
                content = reply.read()
                self.reply(reply.status, reply.headers, content[:-1] if fault else content)
        self.close_connection = True

    def reply(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


@contextmanager
def serving(handler, port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def convert(src, dst, **options):
    return run(src, dst, device="cpu", **{"workers": 1, **options})


def start(*words, **settings):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, "run", *map(str, words), "--json"], **pipes, **settings)


def finish(process, code=0):
    """The summary, if there is one, and the lines on stderr."""
    try:
        out, err = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == code, err
    assert "Traceback" not in err
    return out and json.loads(out), err.splitlines()


def refusal(*words, **settings):
    """The one line of a run that cannot start."""
    summary, (line,) = finish(start(*words, **settings), code=2)
    assert summary == {"error": line.removeprefix("pixmill: ")}
    return line


def await_file(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return path.read_text()
