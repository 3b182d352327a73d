"""Cabling plans in each format, the ways that files get saved, and what `check` warns of."""

import csv
import io
import re

import pytest

from harness import TOP

ETHERNET = [("gpu1:eno1", "leaf1:swp1", "ethernet"), ("gpu2:eno1", "leaf1:swp2", "ethernet")]
IB = [("gpu1:mlx5_0", "ib1:1", "ib"), ("gpu2:mlx5_1", "ib1:1/3", "ib")]
LINKS = "A-Node,A-Port,Z-Node,Z-Port,Protocol\n"
EXPORT = "Device A,Termination A,Device B,Termination B,Type\n"
IMPORT = "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name,type\n"
PLANS = {
    "links": (
        LINKS + "gpu1,eno1,leaf1,swp1,ethernet\ngpu2,eno1,leaf1,swp2,\ngpu1,nvl0,nvs1,1,NVLink\n"
        "gpu1,mlx5_0/P1,ib1,1,IB\ngpu2,mlx5_1/P2,ib1,2,\n",
        [*ETHERNET, IB[0], ("gpu2:mlx5_1/2", "ib1:2", "ib")],
    ),
    "older ib": (
        "Rack,U,Name,HCA/Port,Rack,Name,Name,Port\nr1,3,gpu1,1,r9,40,ib1,1\nr1,5,gpu2,2,r9,40,ib1,1/3\n"
        "r9,40,ib1,33,r9,42,spine1,1\n",
        [*IB, ("ib1:33", "spine1:1", "ib")],
    ),
    "older ethernet": (
        "A-Rack,A-U,A-Node Name,A-Type,A-Port,Z-Rack,Z-RU,Z-Node Name,Z-Type,Z-Port\n"
        "r1,3,gpu1,host,eno1,r9,40,leaf1,switch,swp1\nr1,5,gpu2,host,eno1,r9,40,leaf1,switch,swp2\n",
        ETHERNET,
    ),
    "netbox export": (
        EXPORT + '"gpu1,gpu2","eno1 (left, top),eno1",leaf1 (A17),"swp1,swp2",CAT6\ngpu1,PSU1,pdu1,4,Power\n'
        "gpu1,Console,cs1,4,CAT6\ngpu1,ib0,ib1,1,InfiniBand\n",
        [*ETHERNET, ("gpu1:ib0", "ib1:1", "ib")],
    ),
    "older netbox": ("ID,Side A,Termination A,Side B,Termination B\n7,gpu1,eno1,leaf1,swp1\n", ETHERNET[:1]),
    "netbox import": (
        IMPORT + "gpu1,dcim.interface,eno1,leaf1,dcim.interface,swp1,cat6\n"
        "gpu1,dcim.consoleport,com1,cs1,dcim.consoleserverport,1,\ngpu1,dcim.powerport,1,pdu1,dcim.poweroutlet,1,\n",
        ETHERNET[:1],
    ),
    "connections": (
        "Device,Interface,Connection,Reachable\ngpu1,eno1,leaf1 swp1,True\nleaf1,swp1,gpu1 eno1,True\n"
        "gpu2,eno1,leaf1 > swp2 (down),True\ngpu2,eno2,,False\n",
        ETHERNET,
    ),
}
SHEETS = {
    "devices": "Name,Rack,Position,Serial number,IP Address,OOB IP\ngpu1,r1,3.0,0012E4,10.0.0.1/24,10.1.0.1/24\n",
    "device import": "name,role,serial,rack,position\ngpu1,server,S1,r1,3\n",
    "tinkerbell": "hostname,bmc_ip,bmc_username,bmc_password,mac\ngpu1,10.1.0.1,root,pw,02:00:00:00:00:01\n",
    "delivery": "Service Tag,BMC MAC,Default Password\nAB12,02-00-00-00-00-0A,pw\n",
}
DOT = """\
graph G { // the first rack
  LLDP="match_hostname=fqdn"
  "gpu1":"eno1" -- "leaf1":"swp1" [LLDP="match_type=portdescr"]
  /* "gpu9":"eno1" -- "leaf1":"swp9" */
  gpu2:eno1--leaf1:swp2; "leaf1":"swp1" -- "gpu1":"eno1"
  "gpu1":"mlx5_0/P1" -- "ib1":"1"
}
"""
YAML = 'cables:\n  - {a: "gpu[1-2]:eno1", z: "leaf1:swp[1-2]"}\ndevices: [{name: "leaf[1-2]", rack: r1, unit: 42}]\n'
SITE = 'version: 1\ncabling: {}\nhosts:\n  - name: "gpu[1-2]"\n'


def rewritten(text, change=lambda row: row, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(map(change, csv.reader(io.StringIO(text))))
    return out.getvalue()


ANY_TEXT = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
}
TABLES = {
    "semicolons": lambda text: rewritten(text, delimiter=";"),
    "tabs": lambda text: rewritten(text, delimiter="\t"),
    "sep line": lambda text: "sep=;\n" + rewritten(text, delimiter=";"),
    "titles": lambda text: 'Hall 2; 19" racks,,\nRack,r1\n\n' + text,
    "separator rows": lambda text: text.replace("\n", "\n,,,\n"),
    "spaces": lambda text: rewritten(text, lambda row: [f" {cell}\u00a0 " for cell in row]),
    "upper case": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "quoted": lambda text: rewritten(text, quoting=csv.QUOTE_ALL),
    "extra columns": lambda text: rewritten(text, lambda row: ["No.", *row, 'a "note",\nwrapped']),
    "header again": lambda text: text + text.split("\n")[0],
}
FILES = {
    **{name: ("plan.csv", text) for name, (text, _) in PLANS.items()},
    **{name: ("hosts.csv", text) for name, text in SHEETS.items()},
    "dot": ("plan.dot", DOT),
    "yaml": ("plan.yaml", YAML),
    "site": ("site.yaml", SITE.format("[]")),
}


def check(site, content, name="plan.csv"):
    site.write("site.yaml", SITE.format(name))
    site.write(name, content)
    return site("check")


def cables(result):
    assert result.status == 0, result.err
    return [(cable["a"], cable["z"], cable["protocol"]) for cable in result.json["cables"]]


@pytest.mark.parametrize("layout", PLANS)
def test_csv_layouts(site, layout):
    assert cables(check(site, PLANS[layout][0], "PLAN.CSV")) == PLANS[layout][1]


def test_a_dot_file(site):
    assert cables(check(site, DOT, "topology.Dot")) == [*ETHERNET, IB[0]]


@pytest.mark.parametrize(
    ("statements", "a", "z"),
    [
        ('"le" + "af01":"swp" /* x */ +\n"1" -- "gpu" + <1>:eno1', "leaf01:swp1", "gpu1:eno1"),
        ('"le\\\naf01":1 -- "a\\"b":"1\\2\\\\"', "leaf01:1", 'a"b:1\\2\\\\'),
        ("<leaf01>:<swp1> -- b:1", "leaf01:swp1", "b:1"),
        ('a:1 -- b:1 [label=<<i>"] c:1 -- d:1 [</i>>]', "a:1", "b:1"),
        ("label=<c:1 -- d:1 <br/> # }> a:1 -- b:1", "a:1", "b:1"),
        ('a:1:ne -- b:"1:2":_', "a:1", "b:1:2"),
        ('a:"e" -- b:w:w', "a:e", "b:w"),
        ("a:1--b:1# c:1 -- d:1\n", "a:1", "b:1"),
        ("/*/ c:1 -- d:1 */ a:1--b:1// c:1 -- d:1\n", "a:1", "b:1"),
        ("NODE [x=1; y=2][z=3] c, d; Subgraph s { rank=same {a:1 -- b:-.5} }", "a:1", "b:-.5"),
        ("edge [headport=2] a:1 -- b:1 [label=headport]", "a:1", "b:1"),
        ("leaf-01:Ethernet1/1\u00a0-- b.example:1", "leaf-01:Ethernet1/1", "b.example:1"),
    ],
)
def test_dot_s_other_ways_to_write_one_cable(site, statements, a, z):
    assert cables(check(site, f'strict graph "G" {{ {statements} }}', "p.dot")) == [(a, z, "ethernet")]


@pytest.mark.parametrize(
    ("layout", "spelling"),
    [(key, how) for key, (name, _) in FILES.items() for how in [*ANY_TEXT, *(TABLES if ".csv" in name else [])]],
)
def test_everyday_spellings_give_the_clean_result(site, layout, spelling):
    name, text = FILES[layout]

    def read(content):
        site.write(name, content)
        result = site("import", name) if layout in SHEETS else check(site, content, name)
        assert result.status == 0, result.err
        return result.json

    assert read({**ANY_TEXT, **TABLES}[spelling](text)) == read(text)


@pytest.mark.parametrize(
    ("name", "content", "line", "message"),
    [
        ("p.csv", "ID,Label,Termination A,Termination B\n1,,eno1,swp1\n", 1, "'Device A' and 'Device B'"),
        ("p.csv", "from,to\na,b\n", 1, "no row is the header"),
        ("p.csv", LINKS + "a,1,sw,Ethernet1,\r\n\r\nb,1,SW,Eth1,\n", 4, "duplicate cable end SW:Eth1"),
        ("p.csv", LINKS + "a,1,sw,1,ib\na,1,sw,1,ethernet\n", 3, "duplicate cable end a:1"),
        ("p.csv", LINKS + "a,1,sw,1,fc\n", 2, "not 'fc'"),
        ("p.csv", LINKS + "a,1,sw,,\n", 2, "has no port"),
        ("p.csv", LINKS + ",1,sw,1,\n", 2, "has no device"),
        ("p.csv", LINKS + "a,1,sw,3-Jan,\n", 2, "into a date"),
        ("p.csv", LINKS + 'a,"1,sw,1,\n', 2, "never closed"),
        ("p.csv", LINKS + "a,1,2,sw,1,ib\n", 2, "more cells than the header"),
        ("p.csv", (LINKS + "é,1,sw,1,\n").encode("latin-1"), 2, "not UTF-8"),
        ("p.csv", LINKS.encode("utf-16-le"), 1, "byte order mark"),
        ("p.csv", IMPORT + "a,dcim.interface,1,pp1,dcim.frontport,1,\n", 2, "patch panel"),
        ("p.csv", EXPORT + "a,1,pp1,Front 1,\n", 2, "patch panel"),
        ("p.csv", EXPORT + 'sw,1,"a,b","eno1,eno1",\n', 2, "breakout joins 1 and 2 ports"),
        ("p.csv", "A-Node,A-Port,A-U,Z-Node,Z-Port\na,1,top,sw,1\n", 2, "rack unit"),
        ("p.xlsx", b"PK\3\4", 1, "save the sheet as CSV"),
        ("p.dot", "graph {\na:1 -- sw:1\nb:1 -- sw:1\n}", 3, "duplicate cable end sw:1"),
        ("p.dot", "graph {\na -- sw:1\n}", 2, "expected a cable"),
        ("p.dot", "graph {\na:1 -- sw:1 -- b:1\n}", 2, "an edge of its own"),
        ("p.dot", "graph {\na:1 -- sw:1", 2, "not closed"),
        ("p.dot", "graph {\na:1 -- sw:1 [x=1\n}", 2, "not closed"),
        ("p.dot", "graph {\na:1 -- sw:1\n} /* graph { b:1 -- sw:2 }", 3, "not closed"),
        ("p.dot", "graph {\na:1 -- sw:1 [label=<x]\n}", 2, "never closed"),
        ("p.dot", 'graph {\n"a" + b:1 -- sw:1\n}', 2, "two quoted strings"),
        ("p.dot", 'graph {\na + "b":1 -- sw:1\n}', 2, "two quoted strings"),
        ("p.dot", "graph {\nb, a:1 -- sw:1\n}", 2, "an edge of its own"),
        ("p.dot", "graph {\nb:1, a:1 -- sw:1\n}", 2, "an edge of its own"),
        ("p.dot", "graph {\na:1 -- sw:1, b\n}", 2, "an edge of its own"),
        ("p.dot", "graph {\n{a b} -- sw:1\n}", 2, "an edge of its own"),
        ("p.dot", "graph {\nsw:1 -- subgraph s {a b}\n}", 2, "expected a cable"),
        ("p.dot", "graph {\nsw:1 -- {a:1 b:1}\n}", 2, "expected a cable"),
        ("p.dot", "graph {\na:1 -- sw:1 [headport=2]\n}", 2, "headport"),
        ("p.dot", 'graph {\na:1 -- sw:1 [x=1]["tail" + "port"=2]\n}', 2, "tailport"),
        ("p.dot", "graph {\na:e -- sw:w\n}", 2, "compass point"),
        ("p.dot", "graph {\na:1 -- sw:xe-0/0/0:1\n}", 2, "needs quotes"),
        ("p.dot", "graph {\n}\na:1 -- sw:1", 3, "outside the braces"),
        ("p.dot", 'graph {\nx="1\\\n2" + /*\n*/ <\n>\na -- sw:1\n}', 6, "expected a cable"),
        ("p.dot", "graph {\n\0}", 2, "not UTF-8"),
        ("p.yaml", "cables:\r\n- \0", 2, "not UTF-8"),
        ("p.yaml", "cables:\r\n# é\r\n".encode("latin-1"), 2, "not UTF-8"),
        ("p.yaml", "cables:\r\n# é\r\n- \x07", 3, "control characters"),
        ("p.yaml", 'cables:\n- {a: "a:1", z: "b:1"}\n- {a: "a:1", z: "b:1"}', 3, "duplicate cable end"),
        ("p.yaml", 'devices:\n- {name: "s[1-3]", unit: "[1-2]"}', 2, "unequal length"),
    ],
)
def test_errors_name_the_line_and_the_cause(site, name, content, line, message):
    result = check(site, content, name)
    error = result.json["errors"][0]
    assert (result.status, error["file"], error["line"]) == (2, name, line)
    assert message in error["message"]


def test_a_file_past_the_limit_is_refused(site):
    check(site, LINKS)
    with open(site.directory / "plan.csv", "ab") as file:
        file.truncate((64 << 20) + 1)
    assert "limit of 64 MiB" in site("check").err


def test_a_host_without_cables_is_a_warning(site):
    result = check(site, LINKS + "GPU1,eno1,leaf1,1,\n")
    assert (result.status, [warning["hosts"] for warning in result.json["warnings"]]) == (0, ["gpu2"])
    assert "warning: the plan has no cables for gpu2" in site.text("check").err
    assert check(site, SITE.format("[]"), "site.yaml").json["warnings"] == []


def test_only_switches_join_islands(site):
    plan = LINKS + "ib10,1,ib9,1,ib\ngpu1,ib0,ib9,2,ib\ngpu1,ib1,ib3,1,ib\ngpu2,eno1,leaf1,1,\nib3,eth0,ib9,eth0,\n"
    plan += "nas1,mlx5_0,ib9,3,\nnas1,mlx5_1,ib3,3,\n"
    result = check(site, plan)
    assert (result.status, [warning["islands"] for warning in result.json["warnings"]]) == (0, [["ib3", "ib[9-10]"]])
    assert "2 islands: ib3; ib[9-10]" in result.err
    assert check(site, plan + "ib3,9,ib10,9,ib\n").json["warnings"] == []


def test_the_examples_pass(site):
    examples = re.findall(r"```(yaml|csv|dot)\n(.*?)```", (TOP / "docs/plans.md").read_text(), re.S)
    assert len(examples) == 3
    for extension, text in examples:
        assert cables(check(site, text, f"plan.{extension}"))
