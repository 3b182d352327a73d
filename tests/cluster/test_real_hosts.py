"""The hosts on which the tests across hosts run real tools."""

from real_hosts import RealHosts


def test_hosts_with_openssh_are_adopted_and_one_that_is_stopped_is_missed(site):
    hosts = RealHosts(site, 3)
    assert hosts.ssh("n1", "ssh n2 'hostname; id -un; echo $HOME'").split() == ["n2", "ops", str(hosts.home("n2"))]
    adopted = site("adopt", "--all")
    assert (set(adopted.states.values()), adopted.codes) == ({"usable"}, {})
    hosts.stop("n3")
    assert site("validate").codes == {"n3": ["ssh.unreachable"]}
