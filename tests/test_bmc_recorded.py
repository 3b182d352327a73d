"""`discover` against recordings of real BMCs, served read-only. The expected answers are model-labelled."""

import gzip
import http.server
import json
import ssl
import subprocess
import threading

import pytest

from harness import reference


@pytest.fixture
def recorded(site):
    servers = []

    def serve(name):
        resources = json.loads(gzip.decompress(reference(f"redfish/{name}.json.gz").read_bytes()))
        resources = {path.rstrip("/").lower(): body for path, body in resources.items()}

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = resources.get(self.path.split("?")[0].rstrip("/").lower())
                self.send_response(200 if body else 404)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=bmc -keyout bmc.key -out bmc.pem"
        subprocess.run(command.split(), cwd=site.directory, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(site.directory / "bmc.pem", site.directory / "bmc.key")
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        servers.append(server)
        bmc = {"address": f"127.0.0.1:{server.server_port}", "username": "root", "password": "x"}
        site.edit(version=1, hosts=[{"name": "n1", "bmc": bmc}])
        return json.loads(reference(f"redfish/{name}.expected.json").read_text())

    yield serve
    for server in servers:
        server.shutdown()


@pytest.mark.parametrize(
    "name",
    [
        "dell-r750",
        "dell-r750-multi-dpu",
        "gigabyte-h262-ami",
        "hpe-dl380a-gen11",
        "hpe-xl675d-a100",
        "lenovo-sr670v2",
        "supermicro-sys-821ge-h100",
    ],
)
def test_identity_macs_and_drives(site, recorded, name):
    expected = recorded(name)
    result = site("discover")
    hardware = result.hosts["n1"]["hardware"]
    macs = {nic["mac"] for nic in hardware.get("nics", []) if nic["kind"] != "bmc-link"}
    assert result.codes == {}
    assert [hardware.get(key) for key in ("model", "serial", "service_tag")] == [
        expected.get(key) for key in ("model", "serial", "service_tag")
    ]
    assert set(expected["macs"]) == macs - set(expected["macs_optional"])
    assert {drive.get("serial") for drive in hardware.get("drives", [])} == set(expected["drive_serials"])
