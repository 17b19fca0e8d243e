"""A way to the tests' S3 server that counts requests, and can fail or hold some."""

import http.client
import os
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = "LIST" if "list-type=" in self.path else self.command
        request = f"{kind} {unquote(self.path)} {self.headers.get('Range', '')}"
        proxy.requests.append(request)
        if proxy.refuses(request):
            return self.answer(503, [("Content-Length", "0")], b"")
        server = http.client.HTTPConnection(proxy.server_behind)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        server.request(self.command, self.path, body, headers)
        reply = server.getresponse()
        data, headers = reply.read(), dict(reply.getheaders())
        server.close()
        if proxy.loses_reply_to(request):
            return self.answer(503, [("Content-Length", "0")], b"")
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = str(len(data))
        return self.answer(reply.status, headers.items(), data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)


class Proxy(ThreadingHTTPServer):
    """Its two rules are given a request like "GET /bucket/key bytes=0-9". If one holds, the answer is 503."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Relay)
        self.server_behind = urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc
        self.requests = []
        self.mend()
        endpoint = f"http://127.0.0.1:{self.server_port}"
        self.env = os.environ | {"AWS_ENDPOINT_URL": endpoint, "LAKEFS_MOUNT_TIMEOUT": "1s"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def mend(self):
        self.refuses = self.loses_reply_to = lambda request: False

    def count(self, action, *args):
        """Returns how many requests of each kind an action takes."""
        self.requests = []
        action(*args)
        return Counter(request.split()[0] for request in self.requests)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
