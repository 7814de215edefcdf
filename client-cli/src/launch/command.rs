//! Follows a command line through shells, wrappers, runners and bridges to its server.
//!
//! It gives an identity only where nothing else could run in the server's place. The packages of
//! any other command are left to [`super::scan`].

use super::{
    Indexed, Launch, Package, PackageType, Target, Variables, Word, bridges, call::Call, program,
    runners, shell, variables, wrappers,
};

const MAX_WRAPPERS: usize = 8;

/// What a shell, a wrapper or a bridge leads to.
pub enum Next {
    Command(Vec<Word>),
    Url(String),
    Local,
    Unknown(&'static str),
}

pub fn read(words: &[Word], variables: &Variables) -> Launch {
    let mut reader = Reader {
        variables: variables.clone(),
        choices: Vec::new(),
        depth: 0,
    };
    let mut launch = reader.command(words);
    if reader.variables.adds_code && !matches!(launch.target, Target::Local) {
        launch = Launch::unknown("a variable makes it load other code");
    }

    let texts = words.iter().map(|word| word.text.clone());
    launch.spec.whole = variables.steering.iter().cloned().chain(texts).collect();
    launch.spec.choices = reader.choices;
    launch
}

struct Reader {
    variables: Variables,
    /// The programs and extras that are asked of packages.
    choices: Vec<String>,
    depth: usize,
}

impl Reader {
    fn follow(&mut self, next: Next) -> Launch {
        match next {
            Next::Command(words) => self.command(&words),
            Next::Url(url) => Launch::of_url(&url),
            Next::Local => Launch::new(Target::Local),
            Next::Unknown(reason) => Launch::unknown(reason),
        }
    }

    fn command(&mut self, mut words: &[Word]) -> Launch {
        self.depth += 1;
        if self.depth > MAX_WRAPPERS {
            return Launch::unknown("it has too many wrappers");
        }

        while let [word, rest @ ..] = words
            && let Some((name, value)) = variables::assignment(&word.text)
        {
            self.variables.set(name, value);
            words = rest;
        }
        match words {
            [first, arguments @ ..] => self.program(first, arguments),
            [] => Launch::unknown("its command is empty"),
        }
    }

    fn program(&mut self, first: &Word, arguments: &[Word]) -> Launch {
        // Some clients take a whole command line as the command.
        if let Some((start, _)) = first.text.trim().split_once(' ')
            && is_known(&program::name(start))
        {
            return match shell::line(first) {
                Next::Command(words) => self.command(&[&words, arguments].concat()),
                other => self.follow(other),
            };
        }
        if !program::is_installed(&first.text) {
            return Launch::new(Target::Local);
        }

        let name = program::name(&first.text);
        if let Some(call) = Call::read(&name, arguments) {
            return self.call(&call);
        }
        if matches!(name.as_str(), "docker" | "podman") {
            return Launch::unknown("its command names no image");
        }
        let next = shell::next(&name, arguments, &self.variables)
            .or_else(|| wrappers::next(&name, arguments))
            .or_else(|| bridges::next(&name, arguments));
        self.follow(next.unwrap_or(Next::Local))
    }

    fn call(&mut self, call: &Call) -> Launch {
        if call.runs_local_code() {
            return Launch::new(Target::Local);
        }
        for (name, value) in call.variables() {
            self.variables.set(name, value);
        }
        let package = match call.server() {
            Ok(package) => package,
            Err(reason) => return Launch::unknown(reason),
        };
        self.choices.extend(call.program().map(str::to_owned));
        self.choices.extend(package.extras().map(str::to_owned));

        let is_redirected = self.variables.redirects(package.kind);
        let indexes = call.indexes();
        if indexes.is_empty() && !is_redirected {
            return self.package(package, call.server_arguments());
        }

        let indexed = match indexes.as_slice() {
            [index] if !is_redirected && call.has_one_package() => {
                Indexed::new(package, &index.text)
            }
            _ => None,
        };
        Launch {
            indexed,
            ..Launch::unknown("it chooses its own package index")
        }
    }

    fn package(&mut self, package: Package, arguments: &[Word]) -> Launch {
        // Some files repeat the command as its own first argument.
        if package.kind == PackageType::Npm && package.spec.text == "npx" {
            return self.command(&[std::slice::from_ref(&package.spec), arguments].concat());
        }

        let Some(next) = bridges::behind(&package, arguments) else {
            return Launch::new(Target::Package(package));
        };
        let mut launch = self.follow(next);
        launch.add_companion(package, true);
        launch
    }
}

fn is_known(name: &str) -> bool {
    runners::is_runner(name) || shell::is_shell(name) || wrappers::is_wrapper(name)
}
