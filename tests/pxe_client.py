"""Inside a lab, does one step of a network boot for each MAC, and prints what came of it."""

import socket
import struct
import subprocess
import sys
import urllib.error
import urllib.request


def plug_in():
    links = "link add client type veth peer name cable\nlink set cable master br0 up\nlink set client up\n"
    subprocess.run(["ip", "-batch", "-"], input=links, text=True, check=True)
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x0800))
    wire.bind(("client", 0))
    wire.settimeout(0.3)
    return wire


def discover(wire, mac):
    """The offered address; a proxy offers 0.0.0.0."""
    raw = bytes.fromhex(mac.replace(":", ""))
    vendor = b"PXEClient:Arch:00007"
    options = b"\x63\x82\x53\x63\x35\x01\x01\x5d\x02\x00\x07\x3c" + bytes([len(vendor)]) + vendor + b"\xff"
    bootp = b"\x01\x01\x06\x00" + raw[2:] + b"\0\0\x80\0" + bytes(16) + raw + bytes(202) + options
    udp = struct.pack("!4H", 68, 67, 8 + len(bootp), 0) + bootp
    words = [0x4500, 20 + len(udp), 0, 0, 0x4011, 0, 0, 0, 0xFFFF, 0xFFFF]
    words[5] = 0xFFFF - sum(words) % 0xFFFF
    for _ in range(6):
        wire.send(b"\xff" * 6 + raw + b"\x08\x00" + struct.pack("!10H", *words) + udp)
        try:
            while (reply := wire.recv(2000)[42:])[:1] + reply[4:8] != b"\x02" + raw[2:]:
                pass
            return socket.inet_ntoa(reply[16:20])
        except TimeoutError:
            continue
    return "none"


def fetch(mac, name):
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://10.77.0.1:8680/hosts/{mac.replace(':', '-')}/{name}").status
    except urllib.error.HTTPError as error:
        return error.code


action, *macs = sys.argv[1:]
client = plug_in() if action == "dhcp" else None
for one in macs:
    print(discover(client, one) if client else fetch(one, {"script": "host.ipxe", "key": "key"}[action]))
