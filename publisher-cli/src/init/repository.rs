//! Finds the repository that holds the project's source.

use std::process::Command;

use mcpdex_model::domain;
use serde_json::{Value, json};
use url::Url;

use super::short_name;

pub struct Repository {
    /// Such as `github.com`.
    host: String,
    /// Such as `owner/repository`.
    path: String,
    /// The current folder, if it is not the repository's root.
    subfolder: Option<String>,
}

impl Repository {
    /// The remote `origin`, or else the repository that the manifest declares.
    pub fn find(declared: Option<String>) -> Option<Self> {
        // A remote with no colon is a folder on this machine.
        let origin = git(&["remote", "get-url", "origin"]).filter(|remote| remote.contains(':'));

        let mut repository = Self::parse(&origin.or(declared)?)?;
        repository.subfolder = git(&["rev-parse", "--show-prefix"]);
        Some(repository)
    }

    /// Keeps only the host and the path, so that no credentials are published.
    fn parse(remote: &str) -> Option<Self> {
        let url = Url::parse(&as_url(remote)).ok()?;
        let host = url.host_str().filter(|host| host.contains('.'))?;
        let path = url.path().trim_matches('/').trim_end_matches(".git");

        Some(Self {
            host: host.to_lowercase(),
            path: path.to_owned(),
            subfolder: None,
        })
    }

    /// For a repository on GitHub, a name that its owner can publish after `login github`.
    pub fn server_name(&self) -> Option<String> {
        if self.host != "github.com" {
            return None;
        }

        let (owner, repository) = self.path.split_once('/')?;
        let short = short_name(self.subfolder.as_deref().unwrap_or(repository));
        Some(format!("io.github.{owner}/{short}"))
    }

    /// The `repository` member of a server.json.
    pub fn to_json(&self) -> Value {
        let site = domain::registrable(&self.host);
        let site_name = site.split('.').next().unwrap_or_default();

        json!({
            "url": format!("https://{}/{}", self.host, self.path),
            "source": site_name,
            "subfolder": self.subfolder,
        })
    }
}

/// Turns any of git's and npm's ways to write a remote into a URL.
fn as_url(remote: &str) -> String {
    let remote = remote
        .trim_start_matches("git+")
        .replace("github:", "github.com:");

    if remote.contains("://") {
        remote
    } else if let Some((host, path)) = remote.split_once(':') {
        format!("ssh://{host}/{path}")
    } else {
        // npm reads a bare `owner/repository` as GitHub's.
        format!("ssh://github.com/{remote}")
    }
}

/// What git prints, without a final slash. `None` if it fails or prints nothing.
fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    if !output.status.success() {
        return None;
    }

    let text = String::from_utf8(output.stdout).ok()?;
    match text.trim().trim_end_matches('/') {
        "" => None,
        text => Some(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_gives_the_same_repository() {
        for remote in [
            "https://github.com/Acme/tool",
            "https://user:sesame@GitHub.com/Acme/tool/",
            "git+ssh://git@github.com/Acme/tool.git",
            "git@github.com:Acme/tool.git",
            "github:Acme/tool",
            "Acme/tool",
        ] {
            let repository = Repository::parse(remote).unwrap();

            assert_eq!(repository.to_json()["url"], "https://github.com/Acme/tool");
            assert_eq!(repository.server_name().unwrap(), "io.github.Acme/tool");
        }
    }

    #[test]
    fn only_github_gives_a_name_and_an_ssh_alias_gives_nothing() {
        let elsewhere = Repository::parse("git@git.example.com:acme/tool").unwrap();

        assert_eq!(elsewhere.server_name(), None);
        assert!(Repository::parse("work:acme/tool").is_none());
    }
}
