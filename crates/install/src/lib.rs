//! Turns a server's entry into install steps for each client.
//!
//! 1. `plan` makes one plan for each remote and each package of the entry.
//! 2. A plan holds a `launch`: a command line or a URL, the same for every client.
//! 3. Each module of `clients` writes that launch as its client's command, file and link.
//!
//! A stranger wrote the entry, and the user will paste the steps into a shell or a settings file.
//! So every value from the entry goes through `text`, and every command through `shell`.

mod advisories;
mod allow_lists;
mod clients;
mod config_key;
mod inputs;
mod launch;
mod output;
mod package;
mod plan;
mod scope_pins;
mod shell;
#[cfg(test)]
mod testing;
mod text;
mod windows;

use mcpdex_model::Server;

pub use crate::{
    allow_lists::{
        AllowListFile, AllowedServer, KiroArgument, KiroEntry, KiroNamedValue, KiroPackage,
        KiroRegistry, KiroRemote, KiroServer, KiroTransport, LeftOut, LeftOutList, ManagedSettings,
    },
    clients::{CLIENTS, Client},
    launch::RemoteTransport,
    output::{Config, Format, Install, InstallOption, OptionKind, Setting, SettingPlace, Steps},
    package::{EnvironmentVariable, Invocation, check_reference},
    scope_pins::ScopePin,
    shell::shell,
    windows::Os,
};
use crate::{config_key::config_key, plan::Plan};

/// The steps that install `server` in each of `clients`, on macOS or Linux.
pub fn steps(server: &Server, clients: &[Client]) -> Install {
    steps_on(Os::Posix, server, clients)
}

/// The steps that install `server` in each of `clients`, on `os`.
pub fn steps_on(os: Os, server: &Server, clients: &[Client]) -> Install {
    Install {
        name: server.name.clone(),
        version: server.version.clone(),
        options: options(os, server, clients).collect(),
    }
}

/// The options of [`steps_on`], made one at a time. Together they can take tens of megabytes.
pub fn options(os: Os, server: &Server, clients: &[Client]) -> impl Iterator<Item = InstallOption> {
    let remotes = plan::remote_order(server)
        .into_iter()
        .zip(plan::for_remotes(server))
        .map(move |(index, plan)| {
            let key = config_key::for_remote(server, index);
            install_option(os, server, &key, plan, clients)
        });

    let key = config_key(&server.name);
    let packages =
        plan::for_packages(server).map(move |plan| install_option(os, server, &key, plan, clients));

    remotes.chain(packages)
}

/// Whether any remote or package of `server` can be connected to, run or downloaded.
pub fn is_installable(server: &Server) -> bool {
    let mut plans = plan::for_remotes(server).chain(plan::for_packages(server));
    plans.any(|plan| plan.launch.is_ok() || plan.command.is_some() || plan.download.is_some())
}

fn install_option(
    os: Os,
    server: &Server,
    key: &str,
    mut plan: Plan,
    clients: &[Client],
) -> InstallOption {
    let steps = clients
        .iter()
        .map(|client| client.steps(&server.name, key, &plan, os))
        .collect();

    if let Some(command) = plan.command.take() {
        plan.command = os.command(command, None);
        if plan.command.is_none() {
            plan.notes.push(windows::NO_COMMAND_NOTE.to_owned());
        }
    }

    InstallOption {
        kind: plan.kind,
        label: plan.label,
        command: plan.command,
        is_started_by_user: plan.is_started_by_user,
        download: plan.download,
        settings: plan.settings,
        notes: plan.notes,
        clients: steps,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{package, remote, server};

    #[test]
    fn remotes_come_before_packages() {
        let server = server(json!({
            "packages": [package("npm", json!({}))],
            "remotes": [remote(json!({}))],
        }));

        let options = steps(&server, CLIENTS).options;

        let labels: Vec<_> = options.iter().map(|option| &option.label).collect();
        assert_eq!(
            labels,
            ["https://w.example/mcp (streamable-http)", "pkg (npm)"]
        );
        assert_eq!(options[0].kind, OptionKind::Remote);
        assert_eq!(options[1].kind, OptionKind::Package);
    }

    #[test]
    fn only_sixteen_remotes_and_sixteen_packages_get_steps() {
        let server = server(json!({
            "packages": vec![package("npm", json!({})); 20],
            "remotes": vec![remote(json!({})); 20],
        }));

        assert_eq!(steps(&server, &[]).options.len(), 32);
    }
}
