//! Text with `{variables}` in it, such as the URL of a remote.

/// Replaces each `{name}` with what `fill` returns. If that is `None`, the `{name}` stays.
///
/// `fill` is given the name, and the text before it as filled so far.
pub fn fill_template(template: &str, mut fill: impl FnMut(&str, &str) -> Option<String>) -> String {
    let mut filled = String::new();

    // Each piece has at most one variable, at its end.
    for piece in template.split_inclusive('}') {
        let Some(start) = start_of_final_variable(piece) else {
            filled.push_str(piece);
            continue;
        };

        let (text, variable) = piece.split_at(start);
        filled.push_str(text);

        let name = variable.trim_matches(['{', '}']);
        match fill(name, &filled) {
            Some(value) => filled.push_str(&value),
            None => filled.push_str(variable),
        }
    }

    filled
}

/// The position of the `{`, if the text ends with a `{name}`.
fn start_of_final_variable(text: &str) -> Option<usize> {
    if text.ends_with('}') && !text.ends_with("{}") {
        text.rfind('{')
    } else {
        None
    }
}

/// The name of each `{variable}`, in order, with any repeats.
pub fn template_variables(template: &str) -> Vec<String> {
    let mut names = Vec::new();
    fill_template(template, |name, _| {
        names.push(name.to_owned());
        None
    });
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_between_braces_is_a_variable() {
        let cases = [
            ("{a}/{b}", "A/B"),
            ("{{a}}", "{A}"),
            ("{}", "{}"),
            ("a}{b", "a}{b"),
        ];

        for (template, expected) in cases {
            let filled = fill_template(template, |name, _| Some(name.to_uppercase()));
            assert_eq!(filled, expected);
        }
    }
}
