"""The report page, in a real browser."""

import pytest
from selenium.webdriver.common.by import By

from browser import opened, texts
from harness import host_entry, plan_cables

MODEL = "</script><script>document.title='pwned'</script><img src=x onerror=alert(1)><!--"


@pytest.mark.slow
def test_the_page_shows_the_site_and_a_bmcs_script_stays_text(site, maas):
    lab = maas(5, cables=["leaf:Eth[1-5]"])
    site.edit(hosts=[host_entry(i, rack="<i>r2" if i > 3 else "r1", unit=i) for i in range(1, 6)])
    plan_cables(site, ("n[1-5]:NIC.1", "leaf:Eth[1-5]"))
    lab("fault", "n1", "bmc-model", MODEL)
    lab("fault", "n1", "swap", "n2")
    site("up")
    site("pool", "drain", "n5", "--reason", "<script>alert(2)</script>")
    assert site.text("report", "-o", "out/site.html").status == 0
    assert site.text("report").out.startswith("<!DOCTYPE html>")
    sizes = [count for _, count in site("report").json["pool"]]
    assert (sizes[0], max(sizes), sizes[-1]) == (0, 3, 2)

    with opened(site.directory / "out/site.html") as page:
        assert texts(page, ".rack h3") == ["<i>r2", "r1"]
        assert texts(page, ".host") == ["n5 drained", "n4 usable", "n3 usable", "n2 faulted", "n1 faulted"]
        assert (
            len({tile.value_of_css_property("background-color") for tile in page.find_elements(By.CLASS_NAME, "host")})
            == 3
        )
        assert "deploy" in texts(page, "#steps span") and texts(page, "#causes span") == ["cabling.swapped", "", "1, 1"]
        assert len(texts(page, "#pool path")) == 2
        assert texts(page, "#moves li") == [move["text"] for move in site("cabling").json["moves"]] != []
        assert "LAB0001" in texts(page, "#repairs td")

        page.find_element(By.ID, "search").send_keys("lab0004")
        assert (texts(page, ".host:not(.dim)"), texts(page, "#repairs td")) == (["n4 usable"], [])
        page.find_element(By.CSS_SELECTOR, "[data-search=faulted]").click()
        assert texts(page, "#found") == ["2 of 5 hosts"]

        page.find_element(By.CSS_SELECTOR, ".host[data-host=n1]").click()
        (story,) = texts(page, "#story")
        assert MODEL in story and "repair 1 opened: cable" in story
        assert page.title == "test"
        assert page.execute_script(
            "return [document.scripts.length, document.images.length, performance.getEntriesByType('resource')]"
        ) == [2, 0, []]

        page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        assert texts(page, "h2") == ["Repairs", "Miswired cables"]


def test_a_site_that_has_not_begun_has_a_page_too(site):
    site.edit(version=1, hosts=[{"name": "n[1-2]"}])
    assert [host["state"] for host in site("report", "--new-ledger").json["hosts"]] == ["new", "new"]
    assert site.text("report").out.rstrip().endswith("</html>")
