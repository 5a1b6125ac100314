"""A proxy on loopback that records every request and forwards none. It can play the model hub."""

import json
import re
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HUB = "http://hub.invalid"


class RecordingProxy(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.home, self.requests, self.agents, self.models = home, [], set(), {}
        self.revision = "a" * 40
        home.mkdir()
        url = f"http://127.0.0.1:{self.server_port}"
        names = [f"{scheme}_proxy" for scheme in ("http", "https", "all")]
        self.environment = {
            **dict.fromkeys([*names, *map(str.upper, names)], url),
            **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
            "HF_ENDPOINT": HUB,
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, name, folder):
        self.models[name] = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file()
        }

    def content(self, url):
        for name, files in self.models.items():
            if url == f"{HUB}/api/models/{name}":
                siblings = [{"rfilename": file} for file in files]
                return json.dumps({"id": name, "sha": self.revision, "siblings": siblings}).encode()
            if wanted := re.fullmatch(f"{HUB}/{name}/resolve/(?:main|{self.revision})/(.+)", url):
                return files.get(wanted[1])
        return None


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.server.requests.append(self.path)
        self.server.agents.add(self.headers.get("User-Agent"))
        content = self.server.content(self.path)
        self.send_response(403 if content is None else 200)
        self.send_header("Content-Length", len(content or b""))
        if content is not None:
            self.send_header("ETag", sha1(content).hexdigest())
            self.send_header("X-Repo-Commit", self.server.revision)
        self.end_headers()
        if content and self.command == "GET":
            self.wfile.write(content)

    do_CONNECT = do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass
