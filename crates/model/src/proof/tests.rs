use super::*;

// The official CLI's records for the private keys whose bytes are all 1.
const ED25519_RECORD: &str = "v=MCPv1; k=ed25519; p=iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w=";
const P384_RECORD: &str =
    "v=MCPv1; k=ecdsap384; p=AkPjryoNuQhnUJdod2UPQm0hV6ReEN5kb/hXGYsibfDUsiQ0COA7pxHZw0xRyzREEw==";

const ED25519_SIGNATURE: &str = "\
    4d406adaad8831d78c52c01fcd524fe5c87c43b6a7c195ab5af0044f12bcd1e5\
    280004b672ec097a9e63c0a1eb876862b81867e160d0ce3f8d683607dfcd0704";

/// Its `s` is in the upper half of the range, which some verifiers refuse.
const P384_HIGH_S_SIGNATURE: &str = "\
    43741bfaced7cb0c7d8b50fd858d4d136b15f9ccb2e1574bf6ca3d39b4b0f196\
    6f809ccf4ba9007576a2f973a9ed70d6ad51b0fe3cc08fe31e1c2632e8a5269d\
    1a328bf00ca2fad63dc771bf7cc7d850dfeedc37f0548a89f8242485a69ca248";

/// It lacks a leading zero.
const P384_SHORT_SIGNATURE: &str = "\
    41d95fd44c3ba5880991813be440eed425421f5e095b2400ee266d2d0228eda3\
    61814805dbf9fa3b4fcecac5432055978219bec2f5fc5df3f0823dc59eb9f090\
    11bc3a548cf0db21eeb8cd3d54283e60717ef82a53f8ca9c42c815a9d818ba";

#[test]
fn the_official_clis_signatures_verify() {
    let cases = [
        (ED25519_RECORD, "2026-12-25T17:07:40Z", ED25519_SIGNATURE),
        (P384_RECORD, "2026-12-25T17:07:40Z", P384_HIGH_S_SIGNATURE),
        (P384_RECORD, "2026-12-25T17:07:50Z", P384_SHORT_SIGNATURE),
    ];

    for (record, message, signature) in cases {
        let key = PublicKey::find_all(record).remove(0).unwrap();
        let signature = hex::decode(signature).unwrap();

        assert!(key.verifies(message.as_bytes(), &signature), "{record}");
        assert!(!key.verifies(b"2026-12-25T17:07:41Z", &signature));
        assert!(!key.verifies(message.as_bytes(), &signature[..3]));
    }
}

#[test]
fn a_private_key_gives_the_official_clis_record() {
    for (length, record) in [(32, ED25519_RECORD), (48, P384_RECORD)] {
        let file = format!("\u{feff}{}\r\n", "01".repeat(length));
        let key = PrivateKey::parse(&file).unwrap();

        assert_eq!(key.public().to_string(), record);
        assert!(key.public().verifies(b"m", &key.sign(b"m")));
    }
}

#[test]
fn a_scalar_is_read_as_openssl_prints_it() {
    let printed = format!("00{}", ":81".repeat(48));
    let key = PrivateKey::parse(&printed).unwrap();

    assert_eq!(key.to_hex(), "81".repeat(48));
}

#[test]
fn records_are_found_anywhere_and_judged_one_by_one() {
    let without_spaces = ED25519_RECORD.replace(' ', "");
    let text = format!("v=MCPv1; k=rsa; p=AAAA\nnote {without_spaces} v=MCPv1;k=ed25519;p=AAAA");

    let found = PublicKey::find_all(&text);
    let are_usable: Vec<_> = found.iter().map(Result::is_ok).collect();
    assert_eq!(are_usable, [false, true, false]);
}
