"""The `optics` check: its rules, its probe, and the repairs that it leads to."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess

import pytest

from harness import reference, with_faults
from test_gpu_checks import assert_outcomes, judge_all
from test_gpu_probe import probe

LABELS = {
    "state": ("Operational Info", "State", "Active"),
    "width": ("Operational Info", "Width", "4x"),
    "advice": ("Troubleshooting Info", "Recommendation", "No issue was observed"),
    "technology": ("Module Info", "Cable Technology", "1310 nm EML"),
    "temperature": ("Module Info", "Temperature [C]", "50 [-10..80]"),
    "rx": ("Module Info", "Rx Power Current [dBm]", "1,1,1,1 [-10..6]"),
    "tx": ("Module Info", "Tx Power Current [dBm]", "2,2,2,2 [-7..6]"),
    "raw": ("Physical Counters and BER Info", "Raw Physical BER", "4E-7"),
    "effective": ("Physical Counters and BER Info", "Effective Physical BER", "15E-255"),
    "errors": ("Physical Counters and BER Info", "Effective Physical Errors", "0"),
    "symbol": ("Physical Counters and BER Info", "Symbol BER", "15E-255"),
}


def sections(changes):
    found = {}
    for key, (title, label, usual) in LABELS.items():
        found.setdefault(title, {})[label] = changes.pop(key, usual)
    assert not changes
    return found


def mlxlink(code=0, **changes):
    status = {"code": code, "message": "a register could not be read" if code else "success"}
    return json.dumps({"result": {"output": sections(changes)}, "status": status}, indent=1) + "\n"


def mlxlink_text(**changes):
    return "".join(
        f"\n{title}\n-----\n" + "".join(f"{label:35}: \x1b[32m{value}\n\x1b[0m" for label, value in fields.items())
        for title, fields in sections(changes).items()
    )


def power(dbm):
    return "0.0000 mW / -inf dBm" if dbm is None else f"{10 ** (dbm / 10):.4f} mW / {dbm:.2f} dBm"


def ethtool(rx=(0, 0, 0, 0), tx=None, degrees=40, technology="0x00 (850 nm VCSEL)", limits=(-14, -11, 4)):
    lines = {"Identifier": "0x11 (QSFP28)", "Transmitter technology": technology}
    lines["Module temperature"] = f"{degrees:.2f} degrees C / {degrees * 1.8 + 32:.2f} degrees F"
    for lane, (received, sent) in enumerate(zip(rx, tx or [0] * len(rx), strict=True), 1):
        lines[f"Transmit avg optical power (Channel {lane})"] = power(sent)
        lines[f"Rcvr signal avg optical power(Channel {lane})"] = power(received)
        lines[f"Laser rx power low alarm    (Channel {lane})"] = "Off"
    for side in ("output", "rx"):
        for kind, limit in zip(("low alarm", "low warning", "high alarm"), limits, strict=True):
            lines[f"Laser {side} power {kind} threshold"] = power(limit)
    lines["Module temperature high alarm threshold"] = "80.00 degrees C / 176.00 degrees F"
    return "".join(f"\t{label:42}: {value}\n" for label, value in lines.items())


def outputs(*each):
    """Each is (port, tool, text) and perhaps a status."""
    parts = [f"== {port} {tool}\n{text}\n== status {(*status, 0)[0]}\n" for port, tool, text, *status in each]
    return "begin\n" + "".join(parts) + "end\n"


def probed(*each):
    return {"optics.txt": outputs(*each)}


def saved(text):
    return {"optics-mlx5_0.txt": text}


READINGS = {
    "sound": ({}, "pass"),
    "nearly warm": ({"temperature": "64 [-10..80]"}, "pass"),
    "warm": ({"temperature": "65 [-10..80]"}, "warn warm"),
    "hot": ({"temperature": "75 [-10..80]"}, "fail hot"),
    "hot for its own limit": ({"temperature": "70 [0..70]"}, "fail hot"),
    "near its own limit": ({"temperature": "61 [0..65]"}, "warn warm"),
    "no limits": ({"temperature": "50 [0..0]", "rx": "-3,-3,-3,-3 [0..0]"}, "pass"),
    "no sensor": ({"temperature": "255 [-10..80]"}, "pass"),
    "a dim lane": ({"rx": "1,-10.5,1,1 [-10..6]"}, "fail dim"),
    "a weak laser": ({"tx": "2,2,2,-7.2 [-7..6]"}, "fail dim"),
    "a dark lane": ({"rx": "1,1,-40,1 [-10..6]"}, "fail dim"),
    "two dark lanes that send": ({"rx": "1,1,-40,-40 [-10..6]"}, "fail dim"),
    "too bright": ({"rx": "1,6.5,1,1 [-10..6]"}, "fail bright"),
    "nearly dim": ({"rx": "1,-9.5,1,1 [-10..6]"}, "warn marginal"),
    "nearly too bright": ({"tx": "5.5,2,2,2 [-7..6]"}, "warn marginal"),
    "lanes past the width": ({"width": "2x", "rx": "1,1,-25,-40 [-10..6]"}, "pass"),
    "one fibre for four lanes": ({"rx": "1,-40,-40,-40 [-10..6]", "tx": "2,-40,-40,-40 [-7..6]"}, "pass"),
    "its lasers are not measured": ({"tx": "-40,-40,-40,-40 [-7..6]"}, "pass"),
    "passive copper": (dict.fromkeys(("temperature", "rx", "tx"), "N/A"), "pass"),
    "active copper": ({"technology": "Copper cable, linear active equalizers", "rx": "0,0,0,0 [-40..-39]"}, "pass"),
    "bit errors on copper": ({"rx": "N/A", "tx": "N/A", "effective": "1E-9", "errors": "9000"}, "fail errors"),
    "down": ({"state": "Polling", "rx": "-20,-40,-40,-40 [-10..6]", "effective": "5E-1", "raw": "5E-1"}, "pass"),
    "no subnet manager": ({"state": "Physical LinkUp", "rx": "1,-12,1,1 [-10..6]"}, "fail dim"),
    "effective errors": ({"effective": "2E-12", "errors": "500"}, "fail errors"),
    "rare effective errors": ({"effective": "1E-15", "errors": "500"}, "pass"),
    "a stray error": ({"effective": "2E-12", "errors": "2"}, "pass"),
    "symbol errors": ({"symbol": "3E-14"}, "fail errors"),
    "raw errors": ({"raw": "5E-5"}, "warn noisy"),
    "a bad signal": ({"advice": "Bad signal integrity"}, "warn noisy"),
    "a complaint without errors": ({"advice": "Bad signal integrity", "raw": "1E-9"}, "pass"),
}


@pytest.mark.parametrize("form", [mlxlink, mlxlink_text])
def test_what_mlxlink_reads(site, form):
    cases = {name: (saved(form(**changes)), {}, outcome) for name, (changes, outcome) in READINGS.items()}
    found = assert_outcomes(site, "optics", cases)
    assert [(one["subject"], one["message"]) for one in found["a dim lane"]] == [
        ("mlx5_0", "lane 2 receives -10.50 dBm, and the module's limit is -10.00")
    ]
    assert found["two dark lanes that send"][0]["message"].count("lane") == 2


def test_what_ethtool_reads(site):
    sfp = ethtool(rx=[-16]).replace("Rcvr signal avg optical power(Channel 1)", "Receiver signal average optical power")
    cases = {
        "sound": (ethtool(), "pass"),
        "hot": (ethtool(degrees=76.5), "fail hot"),
        "dim": (ethtool(rx=(0, -15, 0, 0)), "fail dim"),
        "dark": (ethtool(rx=(0, 0, 0, None)), "fail dim"),
        "a dead laser": (ethtool(tx=(0, None, 0, 0)), "fail dim"),
        "past its warning": (ethtool(rx=(0, -12, 0, 0)), "warn marginal"),
        "an SFP": (sfp, "fail dim"),
        "an SFP that tells OMA": (sfp.replace("average optical power", "OMA"), "fail dim"),
        "half of a breakout": (ethtool(rx=[None] * 4 + [0] * 4), "pass"),
        "a dark lane in that half": (ethtool(rx=[0, None, 0, 0] + [None] * 4), "fail dim"),
        "unused": (ethtool(rx=[None] * 4, tx=[None] * 4), "pass"),
        "limits of zero": (ethtool(limits=[None] * 3), "pass"),
        "copper": (ethtool(rx=[-20] * 4, degrees=0, technology="0xa0 (Copper cable unequalized)"), "pass"),
        "as an editor saves it": ("\ufeff" + ethtool(rx=(0, -15, 0, 0)).replace("\n", "\r\n"), "fail dim"),
    }
    found = assert_outcomes(site, "optics", {name: (saved(text), {}, to) for name, (text, to) in cases.items()})
    assert found["a dark lane in that half"][0]["message"].count("lane") == 1


def test_the_recorded_modules(site):
    outcomes = {
        "mlxlink_400g.json": "pass",
        "mlxlink_hot_dim-lane.json": "fail dim errors hot",
        "mlxlink_module.txt": "pass",
        "ethtool_m.txt": "pass",
    }
    texts = {name: reference(f"cluster/samples/optics/{name}").read_text() for name in outcomes}
    cases = {name: (saved(texts[name]), {}, outcome) for name, outcome in outcomes.items()}
    cases["text, edited"] = (saved(texts["mlxlink_module.txt"].replace("2.281", "-12.0")), {}, "fail dim")
    edited = texts["ethtool_m.txt"].replace("-3.00 dBm", "-23.00 dBm").replace("38.00", "77.00")
    cases["ethtool, edited"] = (saved(edited), {}, "fail dim hot")
    found = assert_outcomes(site, "optics", cases)
    assert any(one["message"].startswith("lane 3 receives") for one in found["mlxlink_hot_dim-lane.json"])


NO_MLXLINK = ("mlx5_0", "mlxlink", "timeout: failed to run command 'mlxlink'", 127)
BROKEN = ("mlx5_0", "mlxlink", '\x1b[31m \n-E- Failed to open device: "0000:1a:00.0", No such device\n\x1b[0m ', 1)
VIRTIO = ("eth0", "ethtool", "netlink error: Operation not supported", 1)
SOUND = ("mlx5_1", "mlxlink", mlxlink())
# The result without a profile, and with `read: true`.
UNREAD = {
    "a snapshot of an earlier release": ({"status.json": {"identity.txt": 0}}, "skipped", "unknown"),
    "no ports": (probed(), "skipped", "unknown"),
    "virtio": (probed(VIRTIO), "skipped", "unknown"),
    "virtio beside a module": (probed(VIRTIO, SOUND), "pass", "pass"),
    "no tools": (probed(NO_MLXLINK, ("mlx5_0", "ethtool", "", 127)), "skipped", "unknown"),
    "no root": (probed(("eno1", "ethtool", "netlink error: Operation not permitted", 1)), "skipped", "unknown"),
    "ethtool in place of mlxlink": (probed(BROKEN, ("mlx5_0", "ethtool", ethtool())), "pass", "pass"),
    "a broken mlxlink": (probed(BROKEN, SOUND), "warn", "unknown"),
    "an error in its status": (probed(("mlx5_0", "mlxlink", mlxlink(code=1), 1)), "warn", "unknown"),
    "half of its JSON": (probed(("mlx5_0", "mlxlink", mlxlink()[:200])), "warn", "unknown"),
    "a hang": (probed(("mlx5_0", "mlxlink", "", 124), SOUND), "warn", "unknown"),
    "cut short": ({"optics.txt": outputs(SOUND)[:-30]}, "warn", "unknown"),
}


def test_the_want_of_a_reading_keeps_a_host_out_only_where_the_profile_asks(site):
    for column, expect in ((1, {}), (2, {"optics": {"read": True}})):
        judged = judge_all(site, "optics", [(case[0], expect) for case in UNREAD.values()])
        results = ["skipped" if found and "could not run" in found[0]["message"] else one for one, found in judged]
        assert dict(zip(UNREAD, results, strict=True)) == {name: case[column] for name, case in UNREAD.items()}


def test_a_profile_may_move_the_limit_or_turn_the_check_off(site):
    hot = saved(mlxlink(temperature="78 [-10..85]"))
    cases = {
        "raised": (hot, {"optics": {"temperature": 80}}, "warn warm"),
        "not past the module's": (
            saved(mlxlink(temperature="81 [0..80]")),
            {"optics": {"temperature": 95}},
            "fail hot",
        ),
        "lowered": (saved(mlxlink()), {"optics": {"temperature": 50}}, "fail hot"),
        "off": (hot, {"optics": {"read": False}}, "unknown unknown"),
    }
    assert "could not run" in assert_outcomes(site, "optics", cases)["off"][0]["message"]
    site.edit(severity={"optics.hot": "warn"})
    assert judge_all(site, "optics", [(hot, {})])[0][0] == "warn"


def fake_adapter(site, name, bus, interface=None, **files):
    device = site.directory / f"sys/pci/0000:{bus:02x}:00.0"
    usual = {"board_id": "MT_0000000838", "ports/1/link_layer": "InfiniBand", "ports/1/phys_state": "5: LinkUp"}
    (device / "infiniband" / name).mkdir(parents=True)
    (device / "infiniband" / name / "device").symlink_to(device)
    for file, value in {**usual, "device/vendor": "0x15b3", **files}.items():
        site.write(f"sys/pci/{device.name}/infiniband/{name}/{file}", f"{value}\n")
    (site.directory / "sys/infiniband").mkdir(exist_ok=True)
    (site.directory / "sys/infiniband" / name).symlink_to(device / "infiniband" / name)
    if interface:
        fake_interface(site, interface, device)


def fake_interface(site, name, device=None, carrier=1):
    site.write(f"sys/net/{name}/carrier", f"{carrier}\n")
    if device:
        (device / "net" / name).mkdir(parents=True)
        (site.directory / f"sys/net/{name}/device").symlink_to(device)


def run_probe(site, part, tools):
    return probe(site, part, tools, ("/sys/class", f"{site.directory}/sys"))


def test_the_probe_reads_all_modules_at_once_and_no_others(site):
    for number in range(12):
        fake_adapter(site, f"mlx5_{number}", 0x10 + number, f"ib{number}")
    fake_adapter(site, "mlx5_12", 0x30, "ib12", **{"board_id": "NEW", "device/max_link_width": 2})
    fake_adapter(site, "mlx5_13", 0x31, "ib13", board_id="NEW")
    fake_adapter(site, "mlx5_14", 0x32, board_id="MT_0000001121")
    fake_adapter(site, "mlx5_15", 0x33, "ib15", **{"ports/1/phys_state": "2: Polling"})
    fake_adapter(site, "mlx5_16", 0x34, "vf0", **{"device/physfn": ""})
    fake_adapter(site, "mlx5_17", 0x35, "vf1", **{"device/device": "0x101e"})
    fake_interface(site, "eno1", site.directory / "sys/pci/one")
    fake_interface(site, "eno2", site.directory / "sys/pci/two", carrier=0)
    fake_interface(site, "bond0")
    site.write("sound", mlxlink())
    site.write("0000:13:00.0", mlxlink(temperature="79 [-10..80]"))
    site.write("dim", ethtool(rx=(0, -15, 0, 0)))
    # No call ends before all twelve have begun.
    wait_for_all = 'echo "$*" >>asked; until [ "$(wc -l <asked)" -ge 12 ]; do sleep 0.2; done'
    tools = {
        "mlxlink": f'{wait_for_all}; [ "$2" != 0000:15:00.0 ] || exit 1; cat "$2" 2>/dev/null || cat sound',
        "ethtool": 'echo "$*" >>asked-ethtool; cat dim',
    }
    files = run_probe(site, "optics", tools)
    asked = sorted((site.directory / "asked").read_text().splitlines())
    assert asked == [f"-d 0000:{0x10 + number:02x}:00.0 -m -c --json" for number in range(12)]
    assert sorted((site.directory / "asked-ethtool").read_text().splitlines()) == ["-m eno1", "-m ib5"]
    ((_, found),) = judge_all(site, "optics", [(files, {})])
    assert sorted((one["code"], one["subject"]) for one in found) == [
        ("optics.dim", "eno1"),
        ("optics.dim", "mlx5_5"),
        ("optics.hot", "mlx5_3"),
    ]


@pytest.mark.slow
def test_a_tool_that_hangs_costs_only_its_own_port(site):
    fake_adapter(site, "mlx5_0", 0x10, "ib0")
    fake_adapter(site, "mlx5_1", 0x11, "ib1")
    site.write("hot", mlxlink(temperature="79 [-10..80]"))
    files = run_probe(site, "optics", {"mlxlink": 'trap "" TERM; [ "$2" = 0000:11:00.0 ] || sleep 300; cat hot'})
    ((_, found),) = judge_all(site, "optics", [(files, {})])
    assert [(one["code"], one["subject"]) for one in found] == [
        ("optics.unreadable", "mlx5_0"),
        ("optics.hot", "mlx5_1"),
    ]


def in_a_namespace(site, *tools):
    """Stand-ins that run the real tools, beside a veth called v0 in a network namespace of their own."""
    paths = {tool: shutil.which(tool, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") for tool in tools}
    if not all(paths.values()):
        pytest.skip(f"needs {' and '.join(tools)}")
    setup = "ip link add v0 type veth peer name v1"
    subprocess.run(["unshare", "-rn", "sh", "-c", setup], check=True, cwd=site.directory)
    return {tool: f"""exec unshare -rn sh -c '{setup} && exec "$@"' sh {path} "$@" """ for tool, path in paths.items()}


def test_the_real_ethtool_finds_no_module_on_a_virtual_port(site):
    fake_interface(site, "v0", site.directory / "sys/pci/virtual")
    files = run_probe(site, "optics", in_a_namespace(site, "ethtool"))
    assert "not supported" in files["optics.txt"]
    assert "could not run" in judge_all(site, "optics", [(files, {})])[0][1][0]["message"]


RAILS = {"infiniband": {"count": 2}}


def test_hot_ports_in_one_rack_are_one_repair(site, rack):
    faults = ["optics-hot"] * 5 + ["optics-dim", ""]
    lab = rack(with_faults(faults), installed=True, platform=RAILS)
    places = {f"n{number}": "r1" if number in (1, 2, 3, 6) else "r2" for number in range(1, 8)}
    site.edit(hosts=[entry | {"rack": places[entry["name"]]} for entry in site.content["hosts"]])
    assert site("adopt", "--all").codes == {**{f"n{i}": ["optics.hot"] for i in range(1, 6)}, "n6": ["optics.dim"]}

    def repairs():
        return {(item["device"], item["part"]): item for item in site("repairs").json["repairs"]}

    before = repairs()
    assert set(before) == {("r1", "airflow"), ("n4", "cooling"), ("n5", "cooling"), ("n6", "InfiniBand cable")}
    assert before["r1", "airflow"]["hosts"] == ["n1", "n2", "n3"]

    # A module cools without its jobs, which mends nothing. A port without a link shows nothing either.
    for host in ("n1", "n2", "n3"):
        lab("repair", host, "optics-hot")
    lab("fault", "n6", "ib-down")
    site("validate")
    after = repairs()
    assert after["r1", "airflow"]["id"] == before["r1", "airflow"]["id"]
    assert "optics.dim" in after["n6", "InfiniBand cable"]["evidence"]

    assert site("repairs", "close", str(after["r1", "airflow"]["id"]), "--did", "blanking panels").status == 0
    lab("repair", "n6", "ib-down")
    lab("repair", "n6", "optics-dim")
    assert site("validate", "n[1-3,6]").codes == {}
    assert set(repairs()) == {("n4", "cooling"), ("n5", "cooling")}


def test_a_host_that_has_never_run_these_checks_keeps_its_place(site, pool):
    pool(1, platform=RAILS)
    forget = "UPDATE facts SET value = json_remove(value, '$.checks.optics', '$.checks.roce') WHERE kind = 'details'"
    with contextlib.closing(sqlite3.connect(site.directory / "site.db", isolation_level=None)) as ledger:
        ledger.execute(forget)
    partly = site("validate", "--only", "clock")
    assert partly.states == {"n1": "usable"} and "optics" not in partly.hosts["n1"]["checks"]
    whole = site("validate")
    assert (whole.states, whole.hosts["n1"]["checks"]["optics"]) == ({"n1": "usable"}, "pass")


def test_a_check_of_the_sites_keeps_its_name(site):
    checks = [{"name": name, "command": "true"} for name in ("optics", "roce")]
    site.edit(version=1, hosts=[{"name": "n1", "checks": checks}])
    files = {"check-optics.txt": "too warm\n", "check-roce.txt": "", **probed(("p", "mlxlink", mlxlink(raw="1E-3")))}
    for name, text in {**files, "status.json": dict.fromkeys(files, 0) | {"check-optics.txt": 2}}.items():
        site.write(f"saved/n1/{name}", text)
    result = site("validate", "--from", "saved", "--only", "optics,roce")
    assert (result.codes, result.hosts["n1"]["checks"]) == (
        {"n1": ["optics.failed"]},
        {"optics": "fail", "roce": "pass"},
    )
