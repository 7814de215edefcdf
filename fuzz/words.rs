//! Gives any two texts to the functions that read short text from outside.

#![no_main]

use mcpdex_model::{
    Timestamp, collection::CollectionFile, diff, domain, name, proof, server, text, time, version,
};

libfuzzer_sys::fuzz_target!(|texts: (&str, &str)| {
    let (first, second) = texts;

    version_order_is_symmetric(first, second);
    a_time_survives_being_written(first);
    a_template_with_no_values_is_unchanged(first);
    one_line_has_no_invisible_characters(first);
    a_diff_keeps_all_of_the_new_text(first, second);
    parsers_do_not_panic(first, second);
});

fn version_order_is_symmetric(first: &str, second: &str) {
    let published_at = Timestamp(0);
    let forward = version::compare((first, published_at), (second, published_at));
    let backward = version::compare((second, published_at), (first, published_at));

    assert_eq!(forward, backward.reverse());
}

fn a_time_survives_being_written(input: &str) {
    if let Ok(time) = input.parse::<Timestamp>() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
}

fn a_template_with_no_values_is_unchanged(template: &str) {
    assert_eq!(server::fill_template(template, |_, _| None), template);
}

fn one_line_has_no_invisible_characters(input: &str) {
    assert!(!text::one_line(input, 20).contains(text::is_invisible));
}

fn a_diff_keeps_all_of_the_new_text(old: &str, new: &str) {
    let mut steps_left = 100_000;
    let kept: String = diff::words(old, new, &mut steps_left)
        .into_iter()
        .filter(|run| run.edit != diff::Edit::Removed)
        .map(|run| run.text)
        .collect();

    assert_eq!(kept, new);
}

/// Any result is fine.
fn parsers_do_not_panic(input: &str, other_input: &str) {
    let _ = version::looks_like_range(input);
    let _ = name::parse_pattern(input);
    let _ = name::matches(input, other_input);
    let _ = domain::parse(input);
    let _ = time::parse_duration(input);
    let _ = proof::PublicKey::find_all(input);
    let _ = proof::PrivateKey::parse(input);
    let _ = CollectionFile::parse(input.as_bytes()).map(CollectionFile::checked);
}
