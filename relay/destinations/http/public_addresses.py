"""Keeps requests to customers' URLs from reaching the relay's own network.

Checking the URL is not enough, because its host name can resolve to any address, and to another one
each time. So libcurl asks the guard about each IP address just before using it.
"""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

# IANA's special-purpose ranges that are not reachable from everywhere. Python's `is_global` is not
# used, because its answers differ between patch releases and it counts multicast as global.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"),  # private
        "100.64.0.0/10",  # shared by carriers, clouds and VPNs
        *("0.0.0.0/8", "127.0.0.0/8"),  # this machine
        "169.254.0.0/16",  # link-local, where clouds serve credentials
        "168.63.129.16/32",  # not special to IANA, but Azure's address for a machine's own host
        *("192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15"),  # protocols and benchmarks
        *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"),  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
        *("::/3", "4000::/2", "8000::/1"),  # all of IPv6 but global unicast
        "2001::/23",  # protocols, such as Teredo's tunnels to IPv4 addresses
        *("2001:db8::/32", "3fff::/20"),  # documentation
    )
]
_NAT64 = IPv6Network("64:ff9b::/96")


class AddressGuard:
    """Decides whether a request may go to an IP address.

    It allows public addresses, and those in the networks of the setting `allow_networks`.
    """

    def __init__(self, allow_networks: Iterable[str]) -> None:
        self._allowed = [_network(text) for text in allow_networks]
        self.allows = lru_cache(maxsize=4096)(self._allows)  # asked before every request

    @property
    def allows_everything(self) -> bool:
        return {network.version for network in self._allowed if not network.prefixlen} == {4, 6}

    def _allows(self, text: str) -> bool:
        try:
            reached = _address_reached(ip_address(text))
        except ValueError:
            return False
        if any(reached in network for network in self._allowed):
            return True
        return not any(reached in network for network in _NOT_PUBLIC)


def _address_reached(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address inside an IPv4-mapped, NAT64 or 6to4 one, or else `address`."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text)
    except ValueError as error:
        raise ValueError(f'allow_networks: {error}. Write a network as "10.1.0.0/16"') from None
