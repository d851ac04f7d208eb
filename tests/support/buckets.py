"""Object stores on loopback, for the real s3fs and gcsfs.

    with buckets.serving("s3") as store:  # Or "gs". It sets up this process and its children.
        store.put("data/part", b"...")
        dv.read(f"{store.url}/data")

S3 is moto. GCS is the part of its JSON API that gcsfs uses. Both stand behind a front that counts
the bytes fetched, and spoils downloads on request. Never hand `store.url` to TensorFlow, whose
client for gs:// takes no endpoint.
"""

import contextlib
import http.client
import importlib.metadata
import itertools
import json
import os
import re
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.etree import ElementTree

import fsspec
from packaging.version import Version

BUCKET = "bucket"


class Store:
    """`faults` yields what happens to each next download: None, "drop", "short" or "refuse"."""

    def __init__(self):
        self.fetched = 0
        self.downloads = 0
        self.faults = iter(())

    def put_folder(self, folder, prefix):
        """Copy a local folder as TensorFlow's client would write it: with `dir/` markers."""
        for path in [folder, *folder.rglob("*")]:
            key = os.path.normpath(Path(prefix, path.relative_to(folder)))
            self.put(*((f"{key}/", b"") if path.is_dir() else (key, path.read_bytes())))


class Gcs(Store):
    url = f"gs://{BUCKET}"

    def __init__(self):
        super().__init__()
        self.objects = {}
        self._generations = {}
        self._clock = itertools.count(1)

    def put(self, key, data):
        self.objects[key], self._generations[key] = data, str(next(self._clock))

    def names(self):
        return sorted(self.objects)

    def is_download(self, method, target):
        return target.startswith("/download/")

    def answer(self, method, target, headers, body):
        address = urlsplit(target)
        query = dict(parse_qsl(address.query))
        route = re.fullmatch(r".*/storage/v1/b/([^/]+)(/o/?)?(.*)", address.path)
        if not route or route[1] != BUCKET:
            return _json({"error": {"message": "The specified bucket does not exist."}}, 404)
        key = unquote(route[3])
        if not route[2]:
            return _json({"name": BUCKET})
        if method == "POST":
            parts = (b"\n" + body).split(f"\n--{headers.get_boundary()}".encode())[1:-1]
            described, data = (part.partition(b"\n\n")[2] for part in parts)
            key = json.loads(described)["name"]
            self.put(key, data)
        if not key:
            return _json(self._listing(query.get("prefix", ""), query.get("delimiter")))
        generation = self._generations.get(key)
        if key not in self.objects or query.get("generation", generation) != generation:
            return _json({"error": {"message": f"No such object: {BUCKET}/{key}"}}, 404)
        if method == "DELETE":
            del self.objects[key]
            return 204, {}, b""
        if query.get("alt") != "media":
            return _json(self._described(key))
        start, last = map(int, headers["Range"].removeprefix("bytes=").split("-"))
        return 206, {}, self.objects[key][start : last + 1]

    def _described(self, key):
        size, generation = str(len(self.objects[key])), self._generations[key]
        return {"bucket": BUCKET, "name": key, "size": size, "generation": generation}

    def _listing(self, prefix, delimiter):
        items, folders = [], set()
        for key in self.names():
            if not key.startswith(prefix):
                continue
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if delimiter and slash:
                folders.add(f"{prefix}{name}/")
            else:
                items.append(self._described(key))
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}


def _json(value, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(value).encode()


class S3(Store):
    url = f"s3://{BUCKET}"

    def __init__(self, port):
        super().__init__()
        self._port = port
        self._call("PUT", f"/{BUCKET}")

    def put(self, key, data):
        self._call("PUT", f"/{BUCKET}/{quote(key)}", data)

    def names(self):
        listing = ElementTree.fromstring(self._call("GET", f"/{BUCKET}?list-type=2"))
        return [each.text for each in listing.findall(".//{*}Key")]

    def is_download(self, method, target):
        return method == "GET" and "?" not in target

    def answer(self, method, target, headers, body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as moto:
            moto.request(method, target, body, dict(headers))
            response = moto.getresponse()
            return response.status, dict(response.getheaders()), response.read()

    def _call(self, method, target, body=None):
        signed = "AWS4-HMAC-SHA256 Credential=dummy/20240101/us-east-1/s3/aws4_request"
        status, _, content = self.answer(method, target, {"Authorization": signed}, body)
        assert status == 200, content
        return content


class _Front(BaseHTTPRequestHandler):
    def _serve(self):
        store = self.server.store
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = store.answer(self.command, self.path, self.headers, body)
        fault = None
        if store.is_download(self.command, self.path):
            fault = next(store.faults, None)
            store.downloads += 1
            store.fetched += len(content)
        if fault == "refuse":
            status, headers, content = 403, {}, b""
        if fault == "short":
            content = content[: len(content) // 2]
        if self.command != "HEAD":
            headers["Content-Length"] = str(len(content))
        self.send_response_only(status)
        for header in (headers | {"Connection": "close"}).items():
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # gcsfs cancels what it asked for ahead.
            self.wfile.write(content[: len(content) // 2] if fault == "drop" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve
    protocol_version = "HTTP/1.1"


@contextlib.contextmanager
def serving(scheme):
    """Run a store with one empty bucket, and point the client of `scheme` at it."""
    with contextlib.ExitStack() as stack:
        front = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Front))
        front.store = Gcs() if scheme == "gs" else S3(stack.enter_context(_moto()))
        threading.Thread(target=front.serve_forever, daemon=True).start()
        stack.callback(front.shutdown)

        options = {"endpoint_url": f"http://127.0.0.1:{front.server_port}"}
        options |= {"token": "anon"} if scheme == "gs" else {"key": "dummy", "secret": "dummy"}
        variables = {
            f"FSSPEC_{scheme.upper()}": json.dumps(options),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        if Version(importlib.metadata.version("gcsfs")) < Version("2026.12"):
            # Its default class would ask a second API, over gRPC. Later ones skip that for http://.
            variables["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"
        stack.enter_context(mock.patch.dict(os.environ, variables))
        stack.enter_context(mock.patch.dict(fsspec.config.conf, {scheme: options}))
        if "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT" in variables:  # It is read when gcsfs is imported.
            assert fsspec.get_filesystem_class("gs").__name__ == "GCSFileSystem"
        yield front.store


@contextlib.contextmanager
def _moto():
    program = subprocess.check_output([Path(__file__).parents[2] / "scripts/find-moto"], text=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program.strip(), "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as moto:
        try:
            while not _listens(port):
                assert moto.poll() is None, f"{command} ended"
                time.sleep(0.1)
            yield port
        finally:
            moto.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
