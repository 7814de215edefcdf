//! How to start a package's own program, once it is installed, with no runner and no user.

use mcpdex_model::server::Package;

use crate::{inputs::InputReader, text::Text};

/// The arguments and the environment of a package's own program.
#[derive(Debug)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub environment: Vec<EnvironmentVariable>,
}

#[derive(Debug)]
pub struct EnvironmentVariable {
    pub name: String,
    pub value: String,
}

impl Invocation {
    /// `dummy` stands for every value that a user would have to give.
    pub fn new(package: &Package, dummy: &str) -> Self {
        let mut reader = InputReader::default();
        let arguments = reader.arguments(&package.package_arguments);
        let environment = reader.environment(&package.environment_variables);

        let filled = |text: &Text| text.render(|_| dummy.to_owned());
        let environment = environment.into_iter().map(|variable| EnvironmentVariable {
            value: filled(&variable.value),
            name: variable.name,
        });

        Self {
            arguments: arguments.iter().map(filled).collect(),
            environment: environment.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{positionals, read_package};

    #[test]
    fn the_dummy_fills_what_is_required_and_the_runners_arguments_are_left_out() {
        let members = json!({
            "runtimeArguments": positionals("-y"),
            "packageArguments": positionals("serve --dir={dir}"),
            "environmentVariables": [{"name": "KEY", "isRequired": true}, {"name": "OPTIONAL"}],
        });

        let invocation = Invocation::new(&read_package("npm", members), "dummy");

        assert_eq!(invocation.arguments, ["serve", "--dir=dummy"]);
        assert_eq!(invocation.environment.len(), 1);
        assert_eq!(invocation.environment[0].name, "KEY");
        assert_eq!(invocation.environment[0].value, "dummy");
    }
}
