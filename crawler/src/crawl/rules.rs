//! Whether an endpoint is crawled, and how. Several entries can list one endpoint, so each rule
//! looks at all of them.

use mcpdex_catalog::{DeclaredRemote, Job};
use mcpdex_model::{observation::TransportKind, trust::HostRecords};

/// Why a crawl was queued.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trigger {
    /// Somebody published the server, or asked for a crawl.
    Request,
    Schedule,
}

impl Trigger {
    pub fn of(job: &Job) -> Self {
        if job.is_requested {
            Self::Request
        } else {
            Self::Schedule
        }
    }
}

/// `None` if no entry lists the endpoint any more. A scheduled crawl also needs an entry that
/// `--crawl` covers.
pub fn url_to_crawl(remotes: &[DeclaredRemote], trigger: Trigger) -> Option<String> {
    let declared = match trigger {
        Trigger::Request => remotes.first()?,
        Trigger::Schedule => remotes.iter().find(|declared| declared.in_scope)?,
    };
    Some(declared.remote.endpoint())
}

/// An endpoint is left alone if its host opts out, or if every entry that lists it does.
pub fn may_contact(remotes: &[DeclaredRemote], host_records: &HostRecords) -> bool {
    let every_entry_opts_out = remotes.iter().all(|declared| declared.opts_out);
    !host_records.no_crawl && !every_entry_opts_out
}

/// The declared transport, if all entries agree on it. A wrong transport is a finding, and one
/// entry's mistake must not show on another's page.
pub fn agreed_transport(remotes: &[DeclaredRemote]) -> Option<TransportKind> {
    let kind = &remotes.first()?.remote.kind;
    let all_agree = remotes.iter().all(|declared| declared.remote.kind == *kind);

    if all_agree { kind.parse().ok() } else { None }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{server::Transport, trust::Origin};

    use super::*;

    const URL: &str = "https://mcp.example/mcp";

    fn remote(kind: &str) -> DeclaredRemote {
        DeclaredRemote {
            remote: Transport {
                kind: kind.into(),
                url: URL.into(),
                ..Transport::default()
            },
            origin: Origin::Published,
            opts_out: false,
            in_scope: true,
        }
    }

    #[test]
    fn only_a_request_crawls_outside_the_scope() {
        let inside = || remote("sse");
        let outside = || DeclaredRemote {
            in_scope: false,
            ..inside()
        };
        let cases = [
            (vec![inside()], Trigger::Schedule, Some(URL)),
            (vec![outside(), inside()], Trigger::Schedule, Some(URL)),
            (vec![outside()], Trigger::Schedule, None),
            (vec![outside()], Trigger::Request, Some(URL)),
            (vec![], Trigger::Request, None),
        ];

        for (remotes, trigger, expected) in cases {
            let url = url_to_crawl(&remotes, trigger);
            assert_eq!(url.as_deref(), expected, "{trigger:?} {remotes:?}");
        }
    }

    #[test]
    fn the_host_or_all_entries_can_opt_out() {
        let willing = || remote("sse");
        let opted_out = || DeclaredRemote {
            opts_out: true,
            ..willing()
        };
        let cases = [
            (vec![willing()], "", true),
            (vec![willing()], "crawl=no", false),
            (vec![opted_out(), willing()], "", true),
            (vec![opted_out(), opted_out()], "", false),
            (vec![], "", false),
        ];

        for (remotes, txt_record, expected) in cases {
            let records = HostRecords::read(&[txt_record.into()]);
            let allowed = may_contact(&remotes, &records);
            assert_eq!(allowed, expected, "{txt_record} {remotes:?}");
        }
    }

    #[test]
    fn a_transport_counts_only_if_all_entries_declare_it() {
        let cases: [(&[&str], _); 4] = [
            (&["sse", "sse"], Some(TransportKind::Sse)),
            (&["sse", "streamable-http"], None),
            (&["pigeon"], None),
            (&[], None),
        ];

        for (kinds, expected) in cases {
            let remotes: Vec<_> = kinds.iter().copied().map(remote).collect();
            assert_eq!(agreed_transport(&remotes), expected, "{kinds:?}");
        }
    }
}
