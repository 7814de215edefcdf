//! A real OpenID provider on loopback: npm's `oidc-provider`.
//!
//! Its one page has a field `login` for the account's id, and a button.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    process::{ChildStdout, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, Registry, Visitor, available, command, program};

const SCRIPT: &str = include_str!("identity_provider.mjs");
/// It has characters that must be escaped on the way to the provider.
const CLIENT_SECRET: &str = "se+cr:et/%41";

/// It is stopped when it is dropped.
pub struct IdentityProvider {
    pub url: String,
    _process: Process,
    /// It prints notices, and would end if nobody held this.
    _stdout: BufReader<ChildStdout>,
    _folder: TempDir,
}

impl IdentityProvider {
    /// `accounts` maps each account's id, which is its `sub`, to claims such as `name` and `groups`.
    pub fn start(accounts: Value) -> Option<Self> {
        Self::launch(accounts, false)
    }

    /// One that tells names and groups only at its userinfo endpoint, as Okta does with groups.
    pub fn with_thin_tokens(accounts: Value) -> Option<Self> {
        Self::launch(accounts, true)
    }

    fn launch(accounts: Value, thin_tokens: bool) -> Option<Self> {
        const VARIABLE: &str = "MCPDEX_TEST_NODE_MODULES";
        let modules = available(std::env::var_os(VARIABLE), VARIABLE)?;

        let folder = tempfile::tempdir().unwrap();
        symlink(modules, folder.path().join("node_modules")).unwrap();
        fs::write(folder.path().join("provider.mjs"), SCRIPT).unwrap();

        let settings =
            json!({"accounts": accounts, "secret": CLIENT_SECRET, "thinTokens": thin_tokens});
        let log = folder.path().join("log");
        let mut node = command(program("node")?, "provider.mjs");
        node.arg(settings.to_string())
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&log).unwrap());
        let mut process = Process::start(&mut node);

        let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
        let mut lines = (&mut stdout).lines().map(Result::unwrap);
        let Some(url) = lines.find(|line| line.starts_with("http://")) else {
            panic!("it did not start: {}", fs::read_to_string(log).unwrap());
        };

        Some(Self {
            url,
            _process: process,
            _stdout: stdout,
            _folder: folder,
        })
    }

    /// The flags with which `mcpdex serve` signs people in here, with their groups.
    pub fn flags(&self) -> String {
        format!(
            "--oidc-issuer {} --oidc-client-id mcpdex --oidc-client-secret {CLIENT_SECRET} \
             --oidc-scopes openid,profile,groups",
            self.url
        )
    }

    /// Follows a link that starts signing in, and returns the URL that the provider leads back to.
    #[track_caller]
    pub fn authorize(&self, visitor: &mut Visitor, link: &str, account: &str) -> String {
        let authorization = visitor.get(link).location();
        let login_page = self.url.clone() + &visitor.get(&authorization).location();
        let resumption = visitor.post(&login_page, &[("login", account)]).location();
        visitor.get(&resumption).location()
    }

    #[track_caller]
    pub fn sign_in(&self, registry: &Registry, account: &str) -> Visitor {
        let mut visitor = Visitor::of(registry);
        let callback = self.authorize(&mut visitor, "/sign-in/oidc", account);
        visitor.get(&callback).is(303, "");
        visitor
    }
}
