"""Small snapshots, as a person would put them together for `validate --from`."""


def judge(site, check, files, host=None, cables=()):
    """The result of one check on the host n1, and its findings."""
    site.write("cabling.yaml", {"cables": [{"a": a, "z": z} for a, z in cables]})
    site.edit(version=1, cabling="cabling.yaml", hosts=[{"name": "n1", **(host or {})}])
    (site.directory / "saved/n1").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        site.write(f"saved/n1/{name}", content)
    result = site("validate", "--from", "saved", "--only", check)
    verdict = result.hosts["n1"]["checks"][check]
    assert result.status == (verdict in ("fail", "unknown"))
    return verdict, result.hosts["n1"]["findings"]


def codes(judged):
    return [judged[0], *(finding["code"] for finding in judged[1])]


def pci(*chains):
    """Each chain runs from a root port down to a device, as (address, id, width, most width)."""
    lines = []
    for chain in chains:
        path = "/sys/devices/pci0000:00"
        for address, identifier, width, most in chain:
            path += f"/0000:{address}"
            vendor, device = identifier.split(":")
            facts = {
                "vendor": f"0x{vendor}",
                "device": f"0x{device}",
                "current_link_width": width,
                "max_link_width": most,
            }
            lines += [f"{path}/{name}:{value}\n" for name, value in facts.items() if value is not None]
    return {"pci.txt": "".join(lines)}


def lldp(*neighbours):
    """Each is (interface, switch, port), in lldpctl's json0 form."""
    interfaces = [
        {
            "name": interface,
            "via": "LLDP",
            "chassis": [{"id": [{"type": "mac", "value": "02:00:00:00:00:09"}], "name": [{"value": switch}]}],
            "port": [{"id": [{"type": "ifname", "value": port}], "descr": [{"value": "stale text"}]}],
        }
        for interface, switch, port in neighbours
    ]
    return {"lldp.json": {"lldp": [{"interface": interfaces}]}}


def disk(serial, size, *children, **more):
    return {"name": serial.lower(), "type": "disk", "serial": serial, "size": size, "children": list(children), **more}


def mounted_through(*kinds):
    device = {"name": "top", "type": kinds[-1], "mountpoints": ["/var/snap/x", "/"]}
    for kind in reversed(kinds[:-1]):
        device = {"name": kind, "type": kind, "children": [device]}
    return device


def lsblk(*disks):
    return {"lsblk.json": {"blockdevices": list(disks)}}


def bond(*members, mode="802.3ad", vlan=20, mtu=9000):
    """net.txt and ip.json for eno1, eno2... with the MACs 02:00:00:00:00:01... Each member is its differences."""
    lines, links = [], []
    for number, differences in enumerate(members, 1):
        mac = f"02:00:00:00:00:0{number}"
        port = {"flags": "0x1803", "carrier": 1, "speed": 25000, "master": "bond0", "aggregator": 1, **differences}
        facts = {name: port[name] for name in ("flags", "carrier", "speed")} | {"address": mac, "mtu": mtu}
        links.append({"ifname": f"eno{number}", "mtu": mtu})
        if port["master"]:
            facts |= {"address": "02:00:00:00:00:01", "bonding_slave/perm_hwaddr": mac}
            slave = {"ad_aggregator_id": port["aggregator"]} if mode == "802.3ad" else {}
            links[-1] |= {"master": port["master"], "linkinfo": {"info_slave_kind": "bond", "info_slave_data": slave}}
        lines += [f"/sys/class/net/eno{number}/{name}:{value}\n" for name, value in facts.items()]
    settings = {"mode": mode} | ({"ad_info": {"aggregator": 1}} if mode == "802.3ad" else {})
    links.append({"ifname": "bond0", "mtu": mtu, "linkinfo": {"info_kind": "bond", "info_data": settings}})
    tagged = {"info_kind": "vlan", "info_data": {"id": vlan}}
    links.append({"ifname": "tagged", "link": "bond0", "mtu": mtu, "linkinfo": tagged})
    links[-1]["addr_info"] = [{"local": "192.0.2.1"}]
    return {"net.txt": "".join(lines), "ip.json": links}
