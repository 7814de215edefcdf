//! The options of the programs that fetch a package and start it.

use super::{PackageType, Word};

pub struct Runner {
    pub kind: PackageType,
    /// Options that take no value. Any other takes one, so a value is never read as the package.
    switches: &'static [&'static str],
    /// Their value is the package, and the first bare word then names a program in it.
    pub sources: &'static [&'static str],
    /// Their value is a further package.
    pub additions: &'static [&'static str],
    /// They choose where packages come from.
    pub indexes: &'static [&'static str],
}

#[rustfmt::skip]
pub const NPX: Runner = Runner {
    kind: PackageType::Npm,
    switches: &[
        "-y", "--y", "--yes", "-q", "--quiet", "-s", "--silent", "-d", "--verbose", "-g", "--global",
        "-f", "--force", "--bun", "-b", "--offline", "--prefer-offline", "--prefer-online", "--no",
        "--ignore-existing", "--ignore-scripts", "--legacy-peer-deps", "--workspaces",
    ],
    sources: &["-p", "--package"],
    additions: &[],
    indexes: &["--registry", "--reg", "--userconfig", "--globalconfig"],
};

/// Also `uv` and `pipx`.
#[rustfmt::skip]
pub const UVX: Runner = Runner {
    kind: PackageType::Pypi,
    switches: &[
        "-q", "-qq", "--quiet", "-v", "-vv", "--verbose", "-n", "-U", "--upgrade", "--isolated",
        "--refresh", "--reinstall", "--offline", "--native-tls", "--system-certs", "--preview",
        "--managed-python", "--compile-bytecode", "--lfs", "--frozen", "--locked", "--active",
        "--all-extras", "--system-site-packages", "--pypackages", "-y",
    ],
    sources: &["--from", "--spec"],
    additions: &["--with", "-w"],
    indexes: &[
        "--index", "--index-url", "-i", "--default-index", "--extra-index-url", "--find-links", "-f",
        "--pip-args", "--config-file",
    ],
};

pub const DNX: Runner = Runner {
    kind: PackageType::Nuget,
    switches: &[
        "-y",
        "--yes",
        "--prerelease",
        "--interactive",
        "--allow-roll-forward",
    ],
    sources: &[],
    additions: &[],
    indexes: &["--source", "--add-source", "--configfile"],
};

#[rustfmt::skip]
pub const DOCKER: Runner = Runner {
    kind: PackageType::Oci,
    switches: &[
        "-d", "-i", "-t", "-P", "-q", "-D", "--detach", "--interactive", "--tty", "--publish-all",
        "--quiet", "--rm", "--init", "--privileged", "--read-only", "--sig-proxy", "--debug",
        "--oom-kill-disable", "--disable-content-trust", "--use-api-socket", "--replace",
    ],
    sources: &[],
    additions: &[],
    indexes: &[],
};

/// A runner's options, and the words from the first bare one on.
pub struct Arguments<'a> {
    /// A switch has an empty value.
    options: Vec<(&'a str, Word)>,
    pub rest: &'a [Word],
}

impl Runner {
    pub fn arguments<'a>(&self, mut words: &'a [Word]) -> Arguments<'a> {
        let mut options = Vec::new();

        while let [word, rest @ ..] = words
            && word.text.starts_with('-')
        {
            words = rest;
            let text = word.text.as_str();
            if text == "--" {
                break;
            }

            if let Some((name, value)) = text.split_once('=') {
                options.push((name, word.with_text(value)));
            } else if let [value, rest @ ..] = words
                && !self.is_switch(text)
                && !value.text.starts_with('-')
            {
                options.push((text, value.clone()));
                words = rest;
            } else {
                options.push((text, word.with_text("")));
            }
        }
        Arguments {
            options,
            rest: words,
        }
    }

    /// Short options may be joined, as in `-it`, and may have their value attached, as in `-p80:80`.
    fn is_switch(&self, option: &str) -> bool {
        if self.switches.contains(&option) || option.starts_with("--no-") {
            return true;
        }
        if option.starts_with("--") {
            return false;
        }

        let is_short_switch = |c: char| self.switches.contains(&format!("-{c}").as_str());
        let from_first_with_value = option[1..].trim_start_matches(is_short_switch);
        from_first_with_value.chars().count() != 1
    }
}

impl Arguments<'_> {
    pub fn values(&self, names: &[&str]) -> Vec<&Word> {
        let options = self.options.iter().filter(|(name, _)| names.contains(name));
        options.map(|(_, value)| value).collect()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        !self.values(names).is_empty()
    }

    /// npm also takes a registry for one scope, as `--@scope:registry`.
    pub fn indexes(&self, runner: &Runner) -> Vec<&Word> {
        let is_index = |name: &str| runner.indexes.contains(&name) || name.ends_with(":registry");
        let options = self.options.iter().filter(|(name, _)| is_index(name));
        options.map(|(_, value)| value).collect()
    }

    pub fn chooses_index(&self, runner: &Runner) -> bool {
        !self.indexes(runner).is_empty()
    }
}
