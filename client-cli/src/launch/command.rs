//! Follows a command line through shells, wrappers, runners and bridges.

use super::{
    Indexed, Launch, Package, PackageType, Target, Word,
    runners::{Arguments, DNX, DOCKER, NPX, Runner, UVX},
    shell,
};

const MAX_WRAPPERS: usize = 8;
const OTHER_INDEX: &str = "it chooses its own package index";

const RUNNERS: &[&str] = &[
    "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "uvx", "uv", "pipx", "dnx", "docker",
    "podman",
];
const SHELLS: &[&str] = &[
    "sh",
    "bash",
    "zsh",
    "dash",
    "fish",
    "cmd",
    "powershell",
    "pwsh",
];

/// Each prepares an environment, and then runs the command that follows.
const WRAPPERS: &[&str] = &[
    "env",
    "exec",
    "wsl",
    "sudo",
    "nohup",
    "timeout",
    "op",
    "doppler",
    "infisical",
    "mise",
    "asdf",
    "fnm",
    "volta",
    "direnv",
    "dotenv",
    "dotenvx",
    "cross-env",
];

/// Packages that run the user's own script.
const INTERPRETERS: &[&str] = &["tsx", "ts-node", "vite-node"];

/// Variables that choose where packages come from.
const INDEX_VARIABLES: &[(PackageType, &str)] = &[
    (PackageType::Npm, "NPM_CONFIG_REGISTRY"),
    (PackageType::Npm, "NPM_CONFIG_USERCONFIG"),
    (PackageType::Npm, "BUN_CONFIG_REGISTRY"),
    (PackageType::Pypi, "UV_INDEX"),
    (PackageType::Pypi, "UV_INDEX_URL"),
    (PackageType::Pypi, "UV_DEFAULT_INDEX"),
    (PackageType::Pypi, "UV_EXTRA_INDEX_URL"),
    (PackageType::Pypi, "UV_FIND_LINKS"),
    (PackageType::Pypi, "PIP_INDEX_URL"),
    (PackageType::Pypi, "PIP_EXTRA_INDEX_URL"),
];

pub fn read<'a>(words: &[Word], variables: impl Iterator<Item = &'a str>) -> Launch {
    let mut reader = Reader::default();
    for name in variables {
        reader.note_variable(name);
    }
    reader.command(words)
}

#[derive(Default)]
struct Reader {
    /// The types of package whose index a variable has chosen.
    redirected: Vec<PackageType>,
    depth: usize,
}

impl Reader {
    fn note_variable(&mut self, name: &str) {
        let mut known = INDEX_VARIABLES.iter();
        let found = known.find(|(_, variable)| name.eq_ignore_ascii_case(variable));
        self.redirected.extend(found.map(|(kind, _)| *kind));
    }

    fn command(&mut self, words: &[Word]) -> Launch {
        if self.depth == MAX_WRAPPERS {
            return Launch::unknown("it has too many wrappers");
        }
        self.depth += 1;
        let launch = self.program(words);
        self.depth -= 1;
        launch
    }

    fn program(&mut self, words: &[Word]) -> Launch {
        let [first, arguments @ ..] = words else {
            return Launch::unknown("its command is empty");
        };

        // Some clients take a whole command line as the command.
        if let Some((start, _)) = first.text.trim().split_once(' ')
            && is_known(&program_name(start))
        {
            return match arguments {
                [] => self.shell_line(first),
                _ => self.command(&[&shell::words(first), arguments].concat()),
            };
        }

        let name = program_name(&first.text);
        match name.as_str() {
            "npx" | "bunx" | "pnpx" => self.run(&NPX, arguments),
            "npm" => self.subcommand(&NPX, arguments, &[&["exec"], &["x"]]),
            "pnpm" | "yarn" => self.subcommand(&NPX, arguments, &[&["dlx"]]),
            "bun" => self.subcommand(&NPX, arguments, &[&["x"]]),
            "uvx" => self.run(&UVX, arguments),
            "uv" => self.uv(arguments),
            "pipx" => self.subcommand(&UVX, arguments, &[&["run"]]),
            "dnx" => self.dnx(arguments),
            "docker" | "podman" => self.docker(arguments),
            name if SHELLS.contains(&name) => self.shell(name, arguments),
            name if WRAPPERS.contains(&name) => self.wrapped(arguments),
            _ if first.text.contains('=') => self.wrapped(words),
            name => match self.bridge(name, arguments) {
                Some(launch) => launch,
                None => self.with_inner_packages(Launch::new(Target::Local), arguments),
            },
        }
    }

    fn wrapped(&mut self, words: &[Word]) -> Launch {
        for (index, word) in words.iter().enumerate() {
            if let Some((name, _)) = word.text.split_once('=') {
                self.note_variable(name);
            } else if is_known(&program_name(&word.text)) {
                return self.command(&words[index..]);
            }
        }
        Launch::new(Target::Local)
    }

    /// Any program may start a package that its arguments name, so that is checked too.
    fn with_inner_packages(&mut self, launch: Launch, arguments: &[Word]) -> Launch {
        let is_runner = |word: &Word| matches!(word.text.as_str(), "npx" | "bunx" | "uvx");
        match arguments.iter().position(is_runner) {
            Some(index) => launch.beside(self.command(&arguments[index..])),
            None => launch,
        }
    }

    fn shell(&mut self, name: &str, arguments: &[Word]) -> Launch {
        let is_posix = !matches!(name, "cmd" | "powershell" | "pwsh");
        let starts_line = |word: &Word| {
            let flag = word.text.to_ascii_lowercase();
            let is_short = flag.starts_with('-') && flag.len() <= 4 && flag.contains('c');
            is_short || matches!(flag.as_str(), "/c" | "/k" | "-command")
        };
        let Some(flag) = arguments.iter().position(starts_line) else {
            return self.with_inner_packages(Launch::new(Target::Local), arguments);
        };

        match &arguments[flag + 1..] {
            [line, ..] if is_posix => self.shell_line(line),
            // On Windows a backslash is part of a path, and escapes nothing.
            [line] => self.shell_line(&line.with_text(line.text.replace('\\', "/"))),
            words => {
                let is_operator =
                    |word: &Word| ["&", "&&", "|", "||", ";"].contains(&word.text.as_str());
                self.sequence(words.split(is_operator).map(<[Word]>::to_vec).collect())
            }
        }
    }

    fn shell_line(&mut self, line: &Word) -> Launch {
        self.sequence(shell::commands(line))
    }

    /// Of several commands, none is known to be the server. Their packages are still checked.
    fn sequence(&mut self, commands: Vec<Vec<Word>>) -> Launch {
        if let [only] = commands.as_slice() {
            return self.command(only);
        }

        let mut launch = Launch::unknown("a shell line of several commands starts it");
        for command in commands {
            launch = launch.beside(self.command(&command));
        }
        launch
    }

    /// Runs a package if one of `subcommands` follows the program's own options.
    fn subcommand(&mut self, runner: &Runner, words: &[Word], subcommands: &[&[&str]]) -> Launch {
        let mut found = subcommands
            .iter()
            .filter_map(|names| without_subcommand(runner, words, names));
        match found.next() {
            Some(words) => self.run(runner, &words),
            None => Launch::new(Target::Local),
        }
    }

    fn uv(&mut self, words: &[Word]) -> Launch {
        match without_subcommand(&UVX, words, &["run"]) {
            Some(words) => {
                self.with_additions(Launch::new(Target::Local), &UVX, &UVX.arguments(&words))
            }
            None => self.subcommand(&UVX, words, &[&["tool", "run"]]),
        }
    }

    fn docker(&mut self, words: &[Word]) -> Launch {
        match self.subcommand(&DOCKER, words, &[&["run"], &["container", "run"]]) {
            Launch {
                target: Target::Local,
                ..
            } => Launch::unknown("its command names no image"),
            launch => launch,
        }
    }

    /// dnx reads its own options after the package too, up to a `--`.
    fn dnx(&mut self, words: &[Word]) -> Launch {
        let before = DNX.arguments(words);
        let [spec, rest @ ..] = before.rest else {
            return Launch::unknown("its command names no package");
        };
        let after = DNX.arguments(rest);
        if before.chooses_index(&DNX) || after.chooses_index(&DNX) {
            return Launch::unknown(OTHER_INDEX);
        }

        let versions = [before.values(&["--version"]), after.values(&["--version"])].concat();
        let spec = match versions.first() {
            Some(version) => spec.with_text(format!("{}@{}", spec.text, version.text)),
            None => spec.clone(),
        };
        Launch::new(Package::parse(DNX.kind, &spec).map_or_else(Target::Unknown, Target::Package))
    }

    fn run(&mut self, runner: &Runner, words: &[Word]) -> Launch {
        let arguments = runner.arguments(words);
        let launch = self.fetched(runner, &arguments);
        if !self.has_other_index(runner, &arguments) {
            return launch;
        }

        let is_alone = launch.companions.is_empty() && !arguments.has(runner.additions);
        let indexed = match (launch.target, arguments.indexes(runner).as_slice()) {
            (Target::Package(package), [index])
                if is_alone && !self.redirected.contains(&runner.kind) =>
            {
                Indexed::new(package, &index.text)
            }
            _ => None,
        };
        Launch {
            indexed,
            ..Launch::unknown(OTHER_INDEX)
        }
    }

    fn fetched(&mut self, runner: &Runner, arguments: &Arguments<'_>) -> Launch {
        if runner.kind == PackageType::Npm && arguments.has(&["--no", "--no-install"]) {
            return Launch::new(Target::Local);
        }

        // Of several sources, the server is the one that the program is named after, or the last.
        let mut sources = arguments.values(runner.sources);
        let program = arguments.rest.first();
        sources.sort_by_key(|source| {
            program.is_some_and(|program| source.text.contains(&program.text))
        });
        let Some(spec) = sources.pop().or(program) else {
            return Launch::unknown("its command names no package");
        };

        let mut launch = match Package::parse(runner.kind, spec) {
            Ok(package) => self.package(package, arguments.rest.get(1..).unwrap_or_default()),
            Err(reason) => Launch::unknown(reason),
        };
        for source in sources {
            launch = with_package(launch, runner, source);
        }
        self.with_additions(launch, runner, arguments)
    }

    fn has_other_index(&self, runner: &Runner, arguments: &Arguments<'_>) -> bool {
        self.redirected.contains(&runner.kind) || arguments.chooses_index(runner)
    }

    fn with_additions(
        &self,
        mut launch: Launch,
        runner: &Runner,
        arguments: &Arguments<'_>,
    ) -> Launch {
        if self.has_other_index(runner, arguments) {
            return launch;
        }
        for addition in arguments.values(runner.additions) {
            // A comma separates packages, unless it is within extras or a range.
            if Package::parse(runner.kind, addition).is_ok() {
                launch = with_package(launch, runner, addition);
                continue;
            }
            for spec in addition.text.split(',') {
                launch = with_package(launch, runner, &addition.with_text(spec));
            }
        }
        launch
    }

    fn package(&mut self, package: Package, arguments: &[Word]) -> Launch {
        if package.kind == PackageType::Oci {
            return Launch::new(Target::Package(package));
        }

        // Some files repeat the command as its own first argument.
        if package.kind == PackageType::Npm && package.spec.text == "npx" {
            return self.command(&[std::slice::from_ref(&package.spec), arguments].concat());
        }

        let name = package.identifier.as_str();
        let behind = match (package.kind, name) {
            (PackageType::Npm, name) if INTERPRETERS.contains(&name) => {
                Some(Launch::new(Target::Local))
            }
            (PackageType::Npm, _) | (PackageType::Pypi, "mcp-proxy") => {
                self.bridge(name, arguments)
            }
            _ => None,
        };
        match behind {
            Some(mut launch) => {
                launch.add_companion(package, true);
                launch
            }
            None => self.with_inner_packages(Launch::new(Target::Package(package)), arguments),
        }
    }

    /// What a bridge leads to. `None` if `name` is no bridge.
    fn bridge(&mut self, name: &str, arguments: &[Word]) -> Option<Launch> {
        let value_of = |flag: &str| {
            let index = arguments.iter().position(|word| word.text == flag)?;
            arguments.get(index + 1)
        };
        let first_url = || {
            let is_url = |word: &&Word| {
                word.text.starts_with("http://") || word.text.starts_with("https://")
            };
            let url = arguments.iter().find(is_url);
            url.map(|url| Launch::of_url(&url.text))
        };

        match name {
            "mcp-remote" => match arguments.first()? {
                first if first.text.starts_with('-') => first_url(),
                url => Some(Launch::of_url(&url.text)),
            },
            "mcp-proxy" => first_url(),
            "supergateway" => match value_of("--sse").or(value_of("--streamableHttp")) {
                Some(url) => Some(Launch::of_url(&url.text)),
                None => Some(self.shell_line(value_of("--stdio")?)),
            },
            "@smithery/cli" => Some(Launch::unknown("it has only a name at Smithery")),
            "dotenv-cli" | "@dotenvx/dotenvx" | "cross-env" | "envmcp" => {
                Some(self.wrapped(arguments))
            }
            _ => None,
        }
    }
}

/// If the package has no identity, then what runs is not known.
fn with_package(mut launch: Launch, runner: &Runner, spec: &Word) -> Launch {
    match Package::parse(runner.kind, spec) {
        Ok(package) => {
            launch.add_companion(package, false);
            launch
        }
        Err(_) => Launch::unknown("it adds a package from a path, a URL or git").beside(launch),
    }
}

/// The options before the subcommand, and all that follows it.
fn without_subcommand(runner: &Runner, words: &[Word], names: &[&str]) -> Option<Vec<Word>> {
    let rest = runner.arguments(words).rest;
    let (found, after) = rest.split_at_checked(names.len())?;
    let is_match = found
        .iter()
        .zip(names)
        .all(|(word, name)| word.text == *name);
    is_match.then(|| [&words[..words.len() - rest.len()], after].concat())
}

fn is_known(name: &str) -> bool {
    [RUNNERS, SHELLS, WRAPPERS]
        .iter()
        .any(|names| names.contains(&name))
}

/// `npx` for `C:\nodejs\NPX.cmd`.
fn program_name(command: &str) -> String {
    let name = command
        .trim()
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    match name.rsplit_once('.') {
        Some((stem, "exe" | "cmd" | "bat" | "ps1")) => stem.to_owned(),
        _ => name,
    }
}
