//! Says which addresses are on the public internet, following IANA's special-purpose registries.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use ipnet::IpNet;

const RESERVED_NETWORKS: &[&str] = &[
    "0.0.0.0/8",        // "This network"
    "10.0.0.0/8",       // Private
    "100.64.0.0/10",    // Carrier-grade NAT
    "127.0.0.0/8",      // Loopback
    "169.254.0.0/16",   // Link-local, where clouds serve host metadata
    "172.16.0.0/12",    // Private
    "192.0.0.0/24",     // IETF protocols
    "192.0.2.0/24",     // Documentation
    "192.88.99.0/24",   // 6to4 relays
    "192.168.0.0/16",   // Private
    "198.18.0.0/15",    // Benchmarking
    "198.51.100.0/24",  // Documentation
    "203.0.113.0/24",   // Documentation
    "224.0.0.0/3",      // Multicast, future use and broadcast
    "168.63.129.16/32", // A public address, but Azure serves host metadata from it
    "::/3",             // Below global unicast, which is 2000::/3
    "4000::/2",         // Above global unicast
    "8000::/1",         // Above global unicast
    "2001::/23",        // IETF protocols, such as Teredo and benchmarking
    "2001:db8::/32",    // Documentation
    "3fff::/20",        // Documentation
];

static RESERVED: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    RESERVED_NETWORKS
        .iter()
        .map(|network| network.parse().expect("the table holds networks"))
        .collect()
});

pub fn is_public(address: IpAddr) -> bool {
    let destination = match address {
        IpAddr::V6(v6) => embedded_v4(v6).map_or(address, IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    !RESERVED
        .iter()
        .any(|network| network.contains(&destination))
}

/// Some IPv6 addresses lead wherever the IPv4 address inside them does.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let join = |high: u16, low: u16| Ipv4Addr::from((u32::from(high) << 16) | u32::from(low));
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] => Some(join(high, low)), // IPv4-mapped
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] => Some(join(high, low)), // NAT64
        [0x2002, high, low, ..] => Some(join(high, low)),            // 6to4
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_addresses_are_not_public() {
        let reserved = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 \
            169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1 192.168.1.1 \
            198.19.0.1 203.0.113.9 224.0.0.1 255.255.255.255 168.63.129.16 \
            :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:c0a8:101:: \
            2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        for address in reserved.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn the_addresses_next_to_them_are_public() {
        let public = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 \
            172.15.255.255 172.32.0.0 223.255.255.255 \
            2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::";
        for address in public.split_whitespace() {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
