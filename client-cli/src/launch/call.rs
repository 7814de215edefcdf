//! What a runner is asked to fetch and to start.

use super::{
    Package, PackageType, Word,
    options::Options,
    program,
    runners::{COMMANDS, Runner},
    variables,
};
use crate::secrets;

pub struct Call {
    runner: &'static Runner,
    options: Options,
    /// The words from the first bare one on.
    rest: Vec<Word>,
    /// It is `uv run`, whose first bare word is no package.
    runs_script: bool,
}

impl Call {
    /// `None` unless the program and its words call a runner.
    pub fn read(name: &str, words: &[Word]) -> Option<Self> {
        let mut commands = COMMANDS.iter().filter(|(program, ..)| *program == name);
        commands.find_map(|&(_, subcommand, runner)| {
            let mut options = Options::default();
            let mut rest = words;
            for &expected in subcommand {
                let (word, after) = options.read(runner, rest, Some(expected)).split_first()?;
                if word.text != expected {
                    return None;
                }
                rest = after;
            }
            rest = options.read(runner, rest, None);

            let mut call = Self {
                runner,
                options,
                rest: rest.to_vec(),
                runs_script: name == "uv" && subcommand == ["run"],
            };
            if name == "npm" || runner.kind == PackageType::Nuget {
                call.read_later_options();
            }
            Some(call)
        })
    }

    /// `npm exec` and dnx read their own options after the package too, up to a `--`.
    fn read_later_options(&mut self) {
        let mut later = Options::default();
        let mut words = self.rest.as_slice();
        while !self.options.is_closed
            && !later.is_closed
            && let [_, rest @ ..] = words
        {
            words = later.read(self.runner, rest, None);
        }

        self.options.known.extend(later.known);
        // dnx hands on what it does not know.
        self.options.has_unknown |= later.has_unknown && self.runner.kind == PackageType::Npm;
    }

    pub fn runs_local_code(&self) -> bool {
        self.runs_script || self.fetches_nothing()
    }

    pub fn fetches_nothing(&self) -> bool {
        !self.options.values(&["--no", "--no-install"]).is_empty()
    }

    /// The error says why something else may run in its place.
    pub fn server(&self) -> Result<Package, &'static str> {
        let paths = self.options.values(self.runner.paths);
        if self.options.has_unknown || !paths.iter().all(|path| program::is_installed(&path.text)) {
            return Err("its runner has an option that may change what runs");
        }

        // Of several sources, the server is the one that the program is named after, or the last.
        let program = self.rest.first();
        let source = self.sources().into_iter().max_by_key(|source| {
            program.is_some_and(|program| source.text.contains(&program.text))
        });
        let package = self.parse(source.or(program).ok_or("its command names no package")?)?;

        if self.specs().iter().any(|spec| self.parse(spec).is_err()) {
            return Err("it adds a package from a path, a URL or git");
        }
        if source.is_some() && !program::belongs_to(&package, &self.rest) {
            return Err("it starts a program that may not be its package's");
        }
        Ok(package)
    }

    /// Every package that it may fetch.
    pub fn packages(&self) -> Vec<Package> {
        let mut specs = self.specs();
        // Images have no advisories, so nothing is gained by a guess.
        if !self.runs_script && self.runner.kind != PackageType::Oci {
            specs.splice(..0, self.options.doubtful.iter().cloned());
        }

        // After an unknown option a word may be its secret value, which must not be sent.
        let may_be_value = |package: &Package| {
            let name = &package.identifier;
            let is_number = !name.contains(|c: char| c.is_ascii_alphabetic());
            is_number || (!name.contains('/') && secrets::may_be_key(name))
        };
        let packages = specs.iter().filter_map(|spec| self.parse(spec).ok());
        packages
            .filter(|package| !(self.options.has_unknown && may_be_value(package)))
            .collect()
    }

    pub fn has_one_package(&self) -> bool {
        self.specs().len() == 1
    }

    /// The program that is asked of the package, if it is named apart from that.
    pub fn program(&self) -> Option<&str> {
        let program = self.rest.first().filter(|_| !self.sources().is_empty())?;
        Some(&program.text)
    }

    pub fn server_arguments(&self) -> &[Word] {
        self.rest.get(1..).unwrap_or_default()
    }

    pub fn indexes(&self) -> Vec<&Word> {
        let known = self.options.known.iter();
        let choosing = known.filter(|(name, _)| self.runner.chooses_index(name));
        choosing.map(|(_, value)| value).collect()
    }

    /// The variables that its options set for the server.
    pub fn variables(&self) -> Vec<(&str, &str)> {
        let known = self.options.known.iter();
        let set = known.filter_map(|(name, value)| match name.as_str() {
            "--node-options" => Some(("NODE_OPTIONS", value.text.as_str())),
            "-e" | "--env" => variables::assignment(&value.text),
            _ => None,
        });
        set.collect()
    }

    fn sources(&self) -> Vec<&Word> {
        self.options.values(self.runner.sources)
    }

    fn specs(&self) -> Vec<Word> {
        let mut specs: Vec<Word> = self.sources().into_iter().cloned().collect();
        if specs.is_empty() && !self.runs_script {
            specs.extend(self.rest.first().cloned());
        }

        for addition in self.options.values(self.runner.additions) {
            // A comma separates packages, unless it is within extras or a range.
            if self.parse(addition).is_ok() {
                specs.push(addition.clone());
            } else {
                let parts = addition.text.split(',');
                specs.extend(parts.map(|spec| addition.with_text(spec)));
            }
        }
        specs
    }

    fn parse(&self, spec: &Word) -> Result<Package, &'static str> {
        let kind = self.runner.kind;
        if kind == PackageType::Nuget
            && let Some(version) = self.options.values(&["--version"]).first()
        {
            let text = format!("{}@{}", spec.text, version.text);
            return Package::parse(kind, &spec.with_text(text));
        }
        Package::parse(kind, spec)
    }
}
