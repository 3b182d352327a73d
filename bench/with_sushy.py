"""with_sushy.py THREADS BMC...: the peer of `discover`. It loads no CA bundle, and keeps a connection for each BMC."""

from __future__ import annotations

import json
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import sushy


def read(address: str) -> dict[str, Any]:
    login = sushy.auth.BasicAuth("root", "lab")  # a session would cost two more requests
    connector = sushy.connector.Connector(f"https://{address}", verify=False)
    connector._session.headers["Connection"] = "keep-alive"
    system = sushy.Sushy(f"https://{address}", auth=login, connector=connector).get_system()
    facts = {
        "serial": system.serial_number,
        "macs": [port.mac_address for port in system.ethernet_interfaces.get_members()],
        "drives": [drive.serial_number for storage in system.storage.get_members() for drive in storage.drives],
    }
    connector.close()
    return facts


warnings.simplefilter("ignore")
with ThreadPoolExecutor(int(sys.argv[1])) as pool:
    print(json.dumps(list(pool.map(read, sys.argv[2:]))))
