"""Which addresses a customer's URL may lead to. The guard is a pure function: nothing connects."""

import pytest

from relay.destinations.http.public_addresses import AddressGuard

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.255.255.254 169.254.0.1
    172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1 198.51.100.1 203.0.113.1
    224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fec0::1 fc00::1 fd00::1 ff02::1 100::1 2001:db8::1 3fff::1 5f00::1
    ::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::b00:1
    2002:7f00:1:: 2002:c0a8:101::1 2001:0:b00:1::80ff:fffe
    localhost 0x7f.1 /run/app.sock
""".split()  # noqa: SIM905
PUBLIC = """
    11.0.0.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
    2600::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::b00:1 2002:b00:1::
""".split()  # noqa: SIM905


def test_only_public_addresses_are_allowed_by_default():
    guard = AddressGuard([])
    assert list(filter(guard.allows, ["", *NOT_PUBLIC, *PUBLIC])) == PUBLIC


def test_an_allowed_network_opens_only_itself_in_each_of_its_forms():
    guard = AddressGuard(["10.1.0.0/16", "fd00:1::/32", "192.168.0.7"])
    inside = ["10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::a01:203", "fd00:1::9", "192.168.0.7"]
    assert list(filter(guard.allows, [*NOT_PUBLIC, *inside, *PUBLIC])) == inside + PUBLIC


def test_allowing_all_of_ipv6_does_not_open_ipv4():
    guard = AddressGuard(["::/0"])
    assert guard.allows("::1")
    assert not guard.allows("::ffff:127.0.0.1")
    assert not guard.allows_everything


@pytest.mark.parametrize("network", ["10.1.2.3/16", "intranet", ""])
def test_a_malformed_network_is_refused(network):
    with pytest.raises(ValueError, match=r"allow_networks: .* Write a network as"):
        AddressGuard([network])
