"""Cabling plans and sheets of hosts, as people keep them."""

import pytest
import yaml

ETHERNET = {"a": "n1:eth0", "z": "leaf1:swp1", "protocol": "ethernet"}
IB = {"a": "n1:mlx5_0", "z": "ib1:3", "protocol": "ib"}
LAYOUTS = {
    "nvidia": (
        "A-Node,A-Port,Z-Node,Z-Port,Protocol\nn1,eth0,leaf1,swp1,ethernet\nn1,mlx5_0,ib1,3,ib\nn1,nv1,nvs,1,nvlink\n",
        [ETHERNET, IB],
    ),
    "older ethernet": (
        "A-Rack,A-U,A-Node Name,A-Type,A-Port,Z-Rack,Z-RU,Z-Node Name,Z-Type,Z-Port\n"
        "r1,1,n1,host,eth0,r1,42,leaf1,switch,swp1\n",
        [ETHERNET],
    ),
    "older infiniband": ("Rack,U,Name,HCA/Port,Rack,Name,Name,Port\nr1,1,n1,1,r2,40,ib1,3\n", [IB]),
    "netbox export": ("ID,Device A,Termination A,Device B,Termination B\n7,n1,eth0 (front),leaf1,swp1\n", [ETHERNET]),
    "netbox import": (
        "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name\n"
        "n1,dcim.interface,mlx5_0,ib1,dcim.interface,3\n",
        [IB],
    ),
}
SPELLINGS = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";"),
    "title and blank rows": lambda text: "Plan of hall 2,,\n\n" + text.replace("\n", "\n\n,,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "upper-case header": lambda text: text.split("\n", 1)[0].upper() + "\n" + text.split("\n", 1)[1],
    "quoted extra column": lambda text: text.replace("\n", ',"a, note"\n'),
}
SHEET = (
    "Service Tag,iDRAC MAC,Default Password,Rack,Position\n"
    "7XK2P93,B0-7B-25-00-00-03,s3cret: #1,r1,12\n0012E4,b07b.2500.0004,other,r1,14\n"
)


def check(site, name, text, hosts="n1"):
    site.write(name, text)
    site.edit(version=1, cabling=name, hosts=[{"name": hosts}])
    return site("check")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_in_each_spelling(site, layout):
    text, cables = LAYOUTS[layout]
    seen = {name: check(site, "plan.CSV", spell(text)).json.get("cables") for name, spell in SPELLINGS.items()}
    assert seen == dict.fromkeys(SPELLINGS, cables)


def test_a_dot_file(site):
    text = (
        '\ufeffgraph G {\r\n LLDP="match_hostname=fqdn"\r\n // rack 1\r\n'
        ' "n1":"eth0" -- "leaf1":"swp1" [LLDP="match_type=portdescr"]\r\n}\r\n'
    )
    assert check(site, "topology.dot", text).json["cables"] == [ETHERNET]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "ID,Label,Termination A,Termination B\n1,,eth0,swp1\n", "add the columns 'Device A' and 'Device B'"),
        ("a.csv", "A-Node,A-Port,Z-Node,Z-Port\nn1,eth0,leaf1,swp1\nn1,eth1,leaf1,swp1\n", "a.csv:3"),
        ("a.csv", "just,some,words\n", "no row is the header"),
        ("a.csv", b"PK\x03\x04\x00\x00", "CSV"),
        ("a.dot", 'graph G { "n1" -- "leaf1":"swp1" }', "expected a cable"),
    ],
)
def test_a_plan_that_cannot_be_read_says_why(site, name, text, cause):
    result = check(site, name, text)
    assert result.status == 2 and cause in result.err


@pytest.mark.parametrize("joined", [False, True])
def test_a_host_without_cables_and_a_fabric_in_islands_are_warnings(site, joined):
    text = "A-Node,A-Port,Z-Node,Z-Port,Protocol\nn1,mlx5_0,ib1,1,ib\nn1,mlx5_1,ib2,1,ib\n"
    result = check(site, "a.csv", text + "ib1,9,ib2,9,ib\nn2,eth0,leaf1,swp1,ethernet\n" * joined, "n[1-2]")
    warnings = [warning["message"] for warning in result.json.get("warnings", [])]
    assert (result.status, len(warnings)) == (0, 0 if joined else 2)
    assert joined or ("n2" in warnings[0] and "island" in warnings[1])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_delivery_sheet_becomes_hosts_and_a_private_file_of_passwords(site, spelling):
    site.write("sheet.csv", SPELLINGS[spelling](SHEET))
    result = site.text("import", "sheet.csv", "--names", "gpu[1-2]")
    assert result.status == 0 and "s3cret" not in result.out + result.err
    site.write("hosts.yaml", result.out)
    site.edit(version=1, hosts=["hosts.yaml"])
    assert [
        (host["name"], host["serial"], host["bmc"]["mac"], host["unit"]) for host in site("check").json["hosts"]
    ] == [
        ("gpu1", "7XK2P93", "b0:7b:25:00:00:03", 12),
        ("gpu2", "0012E4", "b0:7b:25:00:00:04", 14),
    ]
    secret = yaml.safe_load(result.out)[0]["bmc"]["initial_password"]
    file = site.directory / secret["file"]
    assert (yaml.safe_load(file.read_text())[secret["key"]], file.stat().st_mode & 0o777) == ("s3cret: #1", 0o600)


def test_a_netbox_export_with_a_column_of_its_own(site):
    site.write("devices.csv", "Name,Status,Rack,IP Address,Mgmt\ngpu1,Active,r1,192.0.2.1/24,198.51.100.1/24\n")
    (host,) = yaml.safe_load(site.text("import", "devices.csv", "--column", "bmc.address=Mgmt", "--profile", "p").out)
    assert host == {
        "name": "gpu1",
        "profile": "p",
        "rack": "r1",
        "address": "192.0.2.1",
        "bmc": {"address": "198.51.100.1"},
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("7XK2P93", "1.23E+11", "1.23E+11"),
        ("b07b.2500.0004", "nonsense", "MAC"),
        ("0012E4", "7XK2P93", "duplicate serial"),
    ],
)
def test_a_bad_sheet_touches_nothing(site, old, new, cause):
    site.write("sheet.csv", SHEET.replace(old, new))
    result = site.text("import", "sheet.csv", "--names", "gpu[1-2]")
    assert (result.status, result.out) == (2, "") and cause in result.err
    assert not (site.directory / "secrets.yaml").exists()


def test_the_passwords_that_a_secrets_file_has_are_kept(site):
    file = site.write("secrets.yaml", "older: kept\n")
    file.chmod(0o600)
    site.write("sheet.csv", SHEET)
    assert site.text("import", "sheet.csv", "--names", "gpu[1-2]").status == 0
    before = file.read_text()
    assert yaml.safe_load(before)["older"] == "kept"
    site.write("sheet.csv", SHEET.replace("other", "changed"))
    assert (site.text("import", "sheet.csv", "--names", "gpu[1-2]").status, file.read_text()) == (2, before)
