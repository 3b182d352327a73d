"""Inside a lab, does one step of a network boot for each MAC, and prints what came of it."""

import os
import socket
import struct
import subprocess
import sys
import urllib.error
import urllib.request


def plug_in(bridge):
    near, far = f"client{os.getpid()}", f"cable{os.getpid()}"
    links = f"link add {near} type veth peer name {far}\nlink set {far} master {bridge} up\nlink set {near} up\n"
    subprocess.run(["ip", "-batch", "-"], input=links, text=True, check=True)
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x0800))
    wire.bind((near, 0))
    wire.settimeout(0.3)
    return wire


def discover(wire, mac, vendor=b"PXEClient:Arch:00007"):
    """The offer, or None."""
    raw = bytes.fromhex(mac.replace(":", ""))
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
            return reply
        except TimeoutError:
            continue
    return None


def address(offer):
    """A proxy offers 0.0.0.0."""
    return socket.inet_ntoa(offer[16:20]) if offer else "none"


def describe(offer):
    """The address, netmask, router, boot server and boot file, with - for one that it lacks."""
    if not offer:
        return "none"
    options, rest = {}, offer[240:]
    while rest[0] != 255:
        options[rest[0]], rest = rest[2 : 2 + rest[1]], rest[2 + rest[1] :]
    numbers = [offer[16:20], options.get(1), options.get(3), offer[20:24]]
    file = options.get(67, offer[108:236]).rstrip(b"\0").decode()
    return " ".join([*(socket.inet_ntoa(number) if number else "-" for number in numbers), file or "-"])


def fetch(mac, name):
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://10.77.0.1:8680/hosts/{mac.replace(':', '-')}/{name}").status
    except urllib.error.HTTPError as error:
        return error.code


action, *macs = sys.argv[1:]
if action == "offer":
    bridge, vendor_class, *macs = macs
    client = plug_in(bridge)
    print(*(describe(discover(client, one, vendor_class.encode())) for one in macs), sep="\n")
elif action == "dhcp":
    client = plug_in("br0")
    print(*(address(discover(client, one)) for one in macs), sep="\n")
else:
    print(*(fetch(one, {"script": "host.ipxe", "key": "key"}[action]) for one in macs), sep="\n")
