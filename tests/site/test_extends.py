"""Profiles that build on others, by `extends` and by YAML's merge key."""

import pytest

BASE = """\
version: 1
hosts: [{name: n1, profile: child}]
profiles:
  base: &base
    bmc: {username: root, password: {env: A}}
    bios: {Turbo: On}
    boot: {port: NIC.1}
    root_disk: {size: 480GB}
    expect: &expect
      gpus: {count: 8, nvlinks: 18}
      infiniband: {count: 8}
      pcie: [{id: "10de:2330", count: 8}]
"""


def check(site, more):
    site.write("site.yaml", BASE + more)
    return site("check")


def test_a_chain_merges_mappings_at_every_depth_and_replaces_the_rest(site):
    result = check(
        site,
        """\
  child:
    extends: middle
    bmc: {password: {file: b}}
    boot: {method: http}
    root_disk: {serial: BOOT}
    expect: {gpus: {driver: "580.*"}, pcie: [{id: "10de:2335", count: 4}]}
  middle: {extends: base, bios: {NumLock: Off}, expect: {gpus: {count: 4}}}
""",
    )
    host = result.hosts["n1"]
    assert host["expect"] == {
        "gpus": {"count": 4, "nvlinks": 18, "driver": ["580.*"]},
        "infiniband": {"count": 8},
        "pcie": [{"id": "10de:2335", "count": 4}],
    }
    assert (host["bios"], host["boot"]) == ({"Turbo": "On", "NumLock": "Off"}, {"port": "NIC.1", "method": "http"})
    assert (host["root_disk"], host["bmc"]["username"], result.json["warnings"]) == ({"serial": "BOOT"}, "root", [])


def test_a_later_file_reaches_the_child_through_its_parent(site):
    check(site, "  child: {extends: base}\n")
    site.write("more.yaml", "profiles: {base: {expect: {gpus: {count: 2}}}}")
    expect = site("check", "-f", "site.yaml", "-f", "more.yaml").hosts["n1"]["expect"]
    assert (expect["gpus"], expect["infiniband"]) == ({"count": 2}, {"count": 8})


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("  child: {extends: bsae}", "unknown profile 'bsae'; did you mean 'base'?"),
        ("  child: {extends: child}", "a profile cannot extend itself: child extends child"),
        (
            "  child: {extends: other}\n  other: {extends: child}",
            "a profile cannot extend itself: child extends other extends child",
        ),
        ("  child: {extends: [base]}", "expected a single value"),
        ("  child: {extends: base, expect: {gpus: {cuont: 1}}}", "unknown key 'cuont'; did you mean 'count'?"),
    ],
)
def test_mistakes(site, more, message):
    result = check(site, more)
    assert (result.status, [error["message"] for error in result.json["errors"]]) == (2, [message])


@pytest.mark.parametrize(
    ("child", "lost"),
    [
        ("{<<: *base, expect: {gpus: {count: 4}}}", "expect.gpus.nvlinks, expect.infiniband, expect.pcie"),
        ("{<<: [*base], expect: {<<: *expect, gpus: {count: 4}}}", "expect.gpus.nvlinks"),
        ("{expect: {<<: *expect, infiniband: {rate: 400}}}", "expect.infiniband.count"),
        ("{<<: *base, expect: {<<: *expect, cpu: {count: 2}}}", None),
        ("{<<: *base, bios: {}}", None),
        ("{<<: *base, extends: base, expect: {gpus: {count: 4}}}", None),
    ],
)
def test_check_names_what_a_merge_key_drops(site, child, lost):
    result = check(site, f"  child: {child}\n")
    said = f"site.yaml:13:10: '<<' merges only the top level, so this drops {lost}; a profile keeps them with 'extends'"
    assert (result.status, [warning["message"] for warning in result.json["warnings"]]) == (0, [said] if lost else [])
