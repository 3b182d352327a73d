"""Inside a lab, sends each JSON line of stdin to the MAAS stand-in, and prints the reply as a line."""

import http.client
import json
import sys
import time
import urllib.parse
import uuid

for line in sys.stdin:
    request = json.loads(line)
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    oauth = {
        "consumer_key": request["user"],
        "token": "token",
        "signature": "%26secret",
        "nonce": uuid.uuid4(),
        "timestamp": int(time.time()) - request.get("age", 0),
        **request.get("oauth", {}),
    }
    if request["user"]:
        headers["Authorization"] = "OAuth " + ", ".join(f'oauth_{k}="{v}"' for k, v in oauth.items() if v)
    connection = http.client.HTTPConnection("127.0.0.1", 5240)
    connection.request(request["method"], request["path"], urllib.parse.urlencode(request["form"], True), headers)
    reply = connection.getresponse()
    kind, text = reply.getheader("Content-Type", ""), reply.read().decode()
    print(json.dumps({"status": reply.status, "body": json.loads(text) if "json" in kind else text}), flush=True)
