"""A stand-in for the Hub on loopback, for the real `huggingface_hub` client to talk to."""

import base64
import hashlib
import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_api

from tests.training.runs import small, tuning  # noqa: F401

REPOSITORY = r"([\w.-]+/[\w.-]+?)"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.private, self.blobs = {}, {}, {}
        self.received = b""  # every request's body
        self.refused = None  # a part of the paths to refuse

    def revision(self, repository):
        return hashlib.sha1(b"".join(self.files[repository].values())).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub, path = self.server, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.received += body
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if hub.refused and hub.refused in path:
            return self.reply({"error": "Storage limit reached"}, 413)
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = body
            return self.reply({})
        if token not in ("writer", "reader"):
            return self.reply({"error": "Invalid credentials"}, 401)
        if token == "reader" and (self.command == "POST" or path.endswith("/write")):
            return self.reply({"error": "This token may only read"}, 403)
        for pattern, route in self.routes.items():
            if found := re.fullmatch(pattern, path):
                if found.groups() and found[1] not in hub.files:
                    return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
                return route(self, hub, body, *found.groups())
        return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        usual = {"Content-Length": len(content), "Content-Type": "application/json"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass

    def create(self, hub, body):
        request = json.loads(body)
        name = f"{request['organization'] or 'me'}/{request['name']}"
        status = 409 if name in hub.files else 200
        hub.files.setdefault(name, {})
        hub.private.setdefault(name, request.get("visibility") == "private")
        self.reply({"url": f"{hub.url}/{name}"}, status)

    def info(self, hub, _, name):
        files = [{"rfilename": file} for file in hub.files[name]]
        self.reply({"id": name, "private": hub.private[name], "sha": hub.revision(name), "siblings": files})

    def preupload(self, hub, body, _):
        paths = [file["path"] for file in json.loads(body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.reply({"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]})

    def batch(self, hub, body, _):
        objects = json.loads(body)["objects"]
        for each in objects:
            each["actions"] = {"upload": {"href": f"{hub.url}/blobs/{each['oid']}"}}
        self.reply({"objects": objects})

    def commit(self, hub, body, name):
        for line in body.splitlines()[1:]:
            file = json.loads(line)["value"]
            content = hub.blobs[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
            hub.files[name][file["path"]] = content
        revision = hub.revision(name)
        self.reply({"commitUrl": f"{hub.url}/{name}/commit/{revision}", "commitOid": revision})

    def download(self, hub, _, name, file):
        headers = {"X-Repo-Commit": hub.revision(name)}
        if (content := hub.files[name].get(file)) is None:
            return self.reply({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        self.reply(content, 200, headers | {"ETag": hashlib.sha256(content).hexdigest()})

    routes = {  # noqa: RUF012
        "/api/repos/create": create,
        "/api/validate-yaml": lambda self, *_: self.reply({}),
        f"/api/models/{REPOSITORY}/auth-check/write": lambda self, *_: self.reply({}),
        rf"/api/models/{REPOSITORY}(?:/revision/\w+)?": info,
        f"/api/models/{REPOSITORY}/preupload/main": preupload,
        f"/{REPOSITORY}.git/info/lfs/objects/batch": batch,
        f"/api/models/{REPOSITORY}/commit/main": commit,
        rf"/{REPOSITORY}/resolve/\w+/(.+)": download,
    }


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    server, resolve = Hub(), socket.getaddrinfo

    def only_the_mock(host, port, *rest):
        if (host, port) != server.server_address:
            pytest.fail(f"a request was about to leave for {host}")
        return resolve(host, port, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_mock)
    settings = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_TOKEN_PATH": str(tmp_path / "token"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    monkeypatch.setenv("HF_TOKEN", "writer")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
