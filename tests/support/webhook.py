"""Serves on loopback, and prints each POST as a line of JSON. While a file called `down` exists, it answers 503."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        down = Path("down").exists()
        if not down:
            print(json.dumps({"path": self.path, "login": self.headers["Authorization"], "body": body}), flush=True)
        self.send_response(503 if down else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 8099), Handler)
print("ready", flush=True)
server.serve_forever()
