//! Who runs a command, for the audit records.

use std::env;

use mcpdex_model::{
    audit::{Actor, Caller},
    text::one_line,
};

const MAX_NAME_CHARS: usize = 100;

/// Where GitHub Actions, GitLab CI and git say whose doing something is.
const NAME_VARIABLES: &[&str] = &["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "GIT_AUTHOR_NAME"];

#[derive(clap::Args)]
pub struct Author {
    /// Your name, for the audit records; in CI, the default is whoever started the job
    #[arg(long, env = "MCPDEX_BY", value_name = "NAME")]
    by: Option<String>,
}

impl Author {
    pub fn caller(&self) -> Caller {
        let of_job = NAME_VARIABLES.iter().filter_map(|name| env::var(name).ok());
        let names = self.by.clone().into_iter().chain(of_job);
        let mut names = names.map(|name| one_line(&name, MAX_NAME_CHARS));

        Caller::operator(Actor {
            id: super::actor(),
            name: names.find(|name| !name.is_empty()),
        })
    }
}

/// For a command that only reads.
pub fn reader() -> Caller {
    Author { by: None }.caller()
}
