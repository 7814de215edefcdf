#![no_main]

use mcpdex_model::{
    Timestamp, collection::CollectionFile, diff, domain, name, proof, server, text, time, version,
};

libfuzzer_sys::fuzz_target!(|input: (&str, &str)| {
    let (a, b) = input;
    let at = Timestamp(0);
    assert_eq!(
        version::compare((a, at), (b, at)),
        version::compare((b, at), (a, at)).reverse()
    );
    if let Ok(time) = a.parse::<Timestamp>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    assert_eq!(server::fill_template(a, |_, _| None), a);
    assert!(!text::one_line(a, 20).contains(text::is_invisible));
    let kept = diff::words(a, b, &mut 100_000)
        .into_iter()
        .filter(|run| run.edit != diff::Edit::Removed);
    assert_eq!(kept.map(|run| run.text).collect::<String>(), b);
    // These only must not panic.
    let _ = (
        version::looks_like_range(a),
        name::parse_pattern(a),
        name::matches(a, b),
        domain::parse(a),
        time::parse_duration(a),
    );
    let _ = (
        proof::PublicKey::find_all(a),
        proof::PrivateKey::parse(a),
        CollectionFile::parse(a.as_bytes()).map(CollectionFile::checked),
    );
});
