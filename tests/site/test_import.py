"""`import`: sheets as host entries, and their passwords. test_plans.py has the ways that sheets get saved."""

import pytest
import yaml

PASSWORD = "Hunter2-of-the-sheet"
DELIVERY = f"Serial,BMC MAC,Factory Password\nAB12,02000000000A,{PASSWORD}\n"


def run(site, sheet, *options):
    site.write("in.csv", sheet)
    return site("import", "in.csv", *options)


def test_a_netbox_export_becomes_a_file_of_entries(site):
    rack = 'Off: #1 "é" \\ 🙂'
    sheet = "Name,Status,Rack,Position,Serial number,IP Address,OOB IP\n"
    sheet += 'no,Active,"' + rack.replace('"', '""') + '",3.0,0012E4,10.0.0.1/24,fd00::1/64\n'
    entry = {"name": "no", "serial": "0012E4", "profile": "p", "rack": rack, "unit": 3, "address": "10.0.0.1"}
    entry["bmc"] = {"address": "[fd00::1]"}
    assert run(site, sheet, "--profile", "p").json == {"hosts": [entry]}
    result = site.text("import", "in.csv", "--profile", "p")
    assert yaml.safe_load(result.out) == [entry]
    assert "not read (see --column): Status" in result.err
    assert not (site.directory / "secrets.yaml").exists()
    site.write("hosts.yaml", result.out)
    site.edit(version=1, profiles={"p": {}}, hosts=["hosts.yaml"])
    assert entry.items() <= site("check").hosts["no"].items()


def test_text_stays_text_for_a_reader_of_yaml_1_1(site):
    texts = ["no", "Y", "OFF", "null", "~", "0012", "1:30", "1_000", "0x1F", "1e3", ".inf", "2026-01-31", "<<", "="]
    texts += ["a: b", "a #b", "- a", "*a", "!a", "{a}", "a,b", "é", "a\u202eb", "a\x85b", "a\U000e0001", "x" * 200]
    sheet = "Name,Rack,BMC Password\n" + "".join(f'n{i},"{text}","{text}"\n' for i, text in enumerate(texts))
    site.write("in.csv", sheet)
    result = site.text("import", "in.csv")
    assert [entry["rack"] for entry in yaml.safe_load(result.out)] == texts
    assert list(yaml.safe_load((site.directory / "secrets.yaml").read_text()).values()) == texts
    lines = result.out.split("\n")
    assert len(lines) == len(texts) + 1 and all(line.isprintable() for line in lines) and '"é"' in result.out


def test_passwords_go_to_a_private_file_alone(site):
    sheet = f"hostname,bmc_ip,bmc_username,bmc_password,mac\nn1,10.1.0.1,root,{PASSWORD}: #x,02:00:00:00:00:01\n"
    result, text = run(site, sheet, "--secrets", "s.yaml"), site.text("import", "in.csv", "--secrets", "s.yaml")
    assert result.hosts["n1"]["bmc"]["password"] == {"file": "s.yaml", "key": "n1.password"}
    assert result.hosts["n1"]["boot"] == {"port": "02:00:00:00:00:01"}
    assert PASSWORD not in result.out + result.err + text.out + text.err
    path = site.directory / "s.yaml"
    assert yaml.safe_load(path.read_text()) == {"n1.password": f"{PASSWORD}: #x"}
    assert path.stat().st_mode & 0o777 == 0o600


def test_names_come_from_the_option_or_the_serials(site):
    assert run(site, DELIVERY).hosts["ab12"]["bmc"]["initial_password"]["key"] == "ab12.initial_password"
    assert list(run(site, DELIVERY + "CD34,,\n", "--names", "gpu[009-010]").hosts) == ["gpu009", "gpu010"]


def test_columns_can_be_mapped(site):
    result = run(site, "Gerät;MAC\nAB12;02000000000A\n", "--column", "serial=GERÄT", "--column", "bmc.mac=MAC")
    assert result.json["hosts"] == [{"name": "ab12", "serial": "AB12", "bmc": {"mac": "02:00:00:00:00:0a"}}]


@pytest.mark.parametrize(
    "mac", ["02-00-00-00-00-0A", "0200.0000.000a", "02000000000A", "2:0:0:0:0:a", '="02000000000A"']
)
def test_mac_spellings(site, mac):
    assert run(site, f"Name,BMC MAC\nn1,{mac}\n").hosts["n1"]["bmc"] == {"mac": "02:00:00:00:00:0a"}


@pytest.mark.parametrize("held", ["# ours\nmaas: 0012", "# nothing yet\n"])
def test_a_secrets_file_is_only_added_to(site, held):
    path = site.write("secrets.yaml", held)
    assert run(site, DELIVERY).status == 0
    after = path.read_text()
    assert after.startswith(held)
    assert yaml.safe_load(after)["ab12.initial_password"] == PASSWORD
    assert path.stat().st_mode & 0o777 == 0o600
    assert (run(site, DELIVERY).status, path.read_text()) == (0, after)


@pytest.mark.parametrize("held", ["ab12.initial_password: other\n", "a bare password\n", "{a: b}\n", "a: [\n"])
def test_a_secrets_file_that_cannot_take_more_is_left_alone(site, held):
    path = site.write("secrets.yaml", held)
    result = run(site, DELIVERY)
    assert (result.status, result.out, path.read_text()) == (2, "", held)
    assert "give --secrets another file" in result.err


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        (DELIVERY + "1.23E+11,,\n", [], "in.csv:3:1: a spreadsheet has turned this serial"),
        (DELIVERY + '"1,23E+11",,\n', [], "in.csv:3:1: a spreadsheet has turned this serial"),
        (DELIVERY + f"CD34,{PASSWORD},\n", [], "in.csv:3:2: bad bmc.mac"),
        (DELIVERY + "CD34,02:00:00:00:00:0a,\n", [], "duplicate bmc.mac: line 2"),
        (DELIVERY + "CD34,,pass,word\n", [], "more cells than the header"),
        (DELIVERY + ",02000000000B,\n", [], "this row has no name"),
        (DELIVERY, ["--names", "n[1-2]"], "2 names, but the sheet has 1"),
        (DELIVERY, ["--column", "colour=Serial"], "the keys are name serial"),
        (DELIVERY, ["--column", "rack=Cabinet"], "no column 'cabinet'"),
        ("Name\nn1\n", ["--names", "m1"], "names of its own"),
        ("Name\nn 1\n", [], "bad name"),
        ("Name,Rack\nn1,r[1-2]\n", [], "without a range"),
        ("Name,MAC,MAC\nn1,,\n", [], "two columns are headed 'MAC'"),
        ("Name\n", [], "no machine is listed"),
        (f"AB12,{PASSWORD}\n", [], "no row is a header"),
        (b"PK\3\4", [], "save the sheet as CSV"),
    ],
)
def test_bad_input_touches_nothing(site, sheet, options, message):
    result = run(site, sheet, *options)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert PASSWORD not in result.err
    assert [path.name for path in site.directory.iterdir()] == ["in.csv"]
