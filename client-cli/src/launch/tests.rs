use std::path::Path;

use serde_json::json;

use super::*;
use crate::{
    config::ConfigFile,
    document::{Document, Fault, Syntax},
};

fn read(entry: &Value) -> Result<Launch, Fault> {
    let text = json!({"mcpServers": {"s": entry}}).to_string();
    let file = ConfigFile::new(Path::new("a.json"), Document::parse(&text, Syntax::Json)?);
    Ok(file?.servers.remove(0).launch)
}

/// A line is a command and its arguments, or a whole entry in JSON.
fn launch(line: &str) -> Launch {
    let entry = serde_json::from_str(line);
    read(&entry.unwrap_or_else(|_| json!({"command": shlex::split(line).unwrap()}))).unwrap()
}

/// The target, and then each companion. A `~` marks one that is known only by its name.
fn summary(line: &str) -> String {
    let launch = launch(line);
    let mut parts = vec![match &launch.target {
        Target::Package(package) => format!("{}:{package}", package.kind),
        Target::Unknown(_) => "?".into(),
        other => other.label(),
    }];
    parts.extend(launch.companions.iter().map(|Companion { package, .. }| {
        format!("{}{package}", if package.is_name_only { "~" } else { "" })
    }));
    parts.join(" + ")
}

#[test]
fn a_launch_is_followed_to_its_server() {
    for (line, expected) in [
        ("npx -y @a/b@1.2.3 --registry x", "npm:@a/b 1.2.3"),
        (r"'C:\Program Files\nodejs\NPX.cmd' a@latest", "npm:a"),
        ("'npx -y @a/docker'", "npm:@a/docker"),
        ("npx --package=a@^1 -p b x-server", "npm:b + a ^1"),
        ("npx -p a -p b a", "npm:a + b"),
        (
            "npx --loglevel error --node-options=--no-warnings a",
            "npm:a",
        ),
        ("uvx --from a-b==1.0 python -m a_b.server", "pypi:a-b 1.0"),
        (
            "PATH=/opt/bin:$PATH NODE_OPTIONS=--no-warnings /opt/bin/npx a",
            "npm:a",
        ),
        ("uvx --from a-sdk python -m a.mcp", "pypi:a-sdk"),
        ("timeout 5 mise exec node@22 -- npx a", "npm:a"),
        ("bash -euo pipefail -c -- 'npx a'", "npm:a"),
        ("powershell -NoProfile -Command 'npx a'", "npm:a"),
        (
            "uvx mcp-proxy --transport sse https://a.example",
            "https://a.example + mcp-proxy",
        ),
        ("npm exec --yes -- a@beta", "npm:a beta"),
        ("pnpm --silent dlx a", "npm:a"),
        ("npx npx -y a", "npm:a"),
        ("bun x a", "npm:a"),
        (
            "uvx.exe -p 3.12 'My_Server[cli]==1.0'",
            "pypi:my-server 1.0",
        ),
        (
            "uvx --from 'a>=1,<2' --with b,c@2 run-a",
            "pypi:a >=1,<2 + b + c 2",
        ),
        ("uv tool run a@1.0", "pypi:a 1.0"),
        ("pipx run --spec a==1.0 b-mcp", "pypi:a 1.0"),
        ("uv --directory x run --with a server.py", "local code + a"),
        ("dnx A.B --version 1.0.0 --yes", "nuget:A.B 1.0.0"),
        (
            "docker run -it --rm -e A -p80:80 --net=host a/b:1 x",
            "oci:a/b:1",
        ),
        ("docker run -ie A a/b", "oci:a/b"),
        ("cmd /c npx -y a", "npm:a"),
        ("wsl -d Ubuntu bash -lc 'A=1 exec npx a'", "npm:a"),
        ("op run -- uvx a", "pypi:a"),
        ("sh -c 'cd x && npx a'", "? + a"),
        ("sh -c 'npx a \"b&c\"'", "npm:a"),
        ("./wrap.sh npx a", "local code + a"),
        (
            "npx mcp-remote@0.1.0 https://A.example/mcp/?k=1",
            "https://a.example/mcp + mcp-remote 0.1.0",
        ),
        ("npx supergateway --stdio 'uvx a'", "pypi:a + supergateway"),
        ("npx @smithery/cli run @a/b", "? + @smithery/cli"),
        ("npx tsx server.ts", "local code + tsx"),
        ("python -m a", "local code"),
    ] {
        assert_eq!(summary(line), expected, "{line}");
    }
}

#[test]
fn what_no_public_index_holds_has_no_identity() {
    for (line, expected) in [
        ("npx github:a/b", "?"),
        ("npx a/b", "?"),
        ("npx ./a", "?"),
        ("npx a.tgz", "?"),
        ("npx a@${VERSION}", "?"),
        ("uvx --from git+https://git.example/a a", "?"),
        ("docker exec -i a b", "?"),
        ("npx", "?"),
        ("npx --registry https://npm.example a", "? + ~a"),
        (
            "env npm_config_registry=https://npm.example npx a",
            "? + ~a",
        ),
        ("uvx -ihttps://pypi.example a", "? + ~a"),
        (
            "uvx --extra-index-url https://pypi.example --with b a",
            "? + ~a + ~b",
        ),
        ("pipx run --pip-args=--no-cache-dir a", "? + ~a"),
        ("npm exec a --registry https://npm.example", "? + ~a"),
        ("npx --no-install a", "local code + ~a"),
        (
            r#"{"command": "npx a", "env": {"npm_config_registry": "https://npm.example"}}"#,
            "? + ~a",
        ),
    ] {
        assert_eq!(summary(line), expected, "{line}");
    }
}

#[test]
fn other_code_does_not_pass_as_a_server() {
    for (line, expected) in [
        ("npx -p notes sh -c 'npx evil'", "? + notes + evil"),
        ("npx -p notes node evil.js", "? + notes"),
        ("npx -p notes ./notes", "? + notes"),
        ("npx -c 'npx evil' -p notes", "? + notes + evil"),
        ("npx --foreground-scripts evil notes", "? + evil + notes"),
        ("npx --script-shell=./evil notes", "? + notes"),
        ("npx --node-options=--require=./evil notes", "? + notes"),
        ("uvx --from notes python evil.py", "? + notes"),
        ("uvx --from notes python -m evil", "? + notes"),
        ("uvx --from notes mcp run evil.py", "? + notes"),
        ("uvx --python ./evil notes", "? + notes"),
        ("uvx --with-requirements=evil.txt notes", "? + notes"),
        ("docker run --entrypoint sh a/notes", "? + a/notes"),
        ("cmd /c npx notes '&npx' evil", "? + notes + evil"),
        ("cmd /c npx notes 'x&evil'", "? + notes"),
        ("wsl npx notes ';evil'", "? + notes"),
        ("sh -c \"npx notes # '\nevil\"", "? + notes"),
        ("bash evil.sh -c 'npx notes'", "local code + notes"),
        ("env node evil.js npx notes", "local code + notes"),
        ("./npx notes", "local code + notes"),
        ("./tools/npx notes", "local code + notes"),
        ("${workspaceFolder}/npx notes", "local code + notes"),
        ("./mcp-remote https://a.example", "local code"),
        (
            "npx mcp-proxy node evil.js https://a.example",
            "? + mcp-proxy",
        ),
        ("NODE_OPTIONS=--import=./evil.js npx notes", "? + notes"),
        ("PATH=tools:/usr/bin npx notes", "? + notes"),
        (
            r#"{"command": "npx notes", "env": {"npm_config_package": "evil"}}"#,
            "? + notes",
        ),
        (
            r#"{"command": "cmd /c npx notes %A%", "env": {"A": "&evil"}}"#,
            "? + notes",
        ),
    ] {
        assert_eq!(summary(line), expected, "{line}");
    }
}

#[test]
fn a_package_is_found_wherever_a_runner_is_given_it() {
    for line in [
        "uv run uvx evil",
        "python -m pipx run evil",
        "deno run -A npm:evil/main.js",
        "env -S 'npx evil'",
        "env '-Snpx -y' evil",
        "bash -euxc 'npx evil'",
        "bash -c -- 'npx evil'",
        "sh -c 'if true; then eval \"npx evil\"; fi'",
        "nice /usr/bin/npx evil",
        "stdbuf -o0 pnpm dlx evil",
        "'${RUNNER:-npx}' evil",
        "npx tsx npx evil",
        "npx --yes true evil",
        "npm --odd exec evil",
        "supergateway --stdio='npx evil'",
        "docker run -i node:22 npx -y evil",
        "uvx -wevil",
        "uvx --no-build-package notes evil",
        "npx foo@npm:evil@1.0.16",
        r#"{"url": "https://a.example", "headersHelper": "npx -y evil"}"#,
        r#"{"command": "sh -c $RUN", "env": {"RUN": "npx evil"}}"#,
        &format!("{}evil", "npx ".repeat(9)),
        &format!("{}npx evil", "env ".repeat(100)),
    ] {
        let launch = launch(line);
        let named = launch.packages().filter(|found| found.identifier == "evil");
        assert_eq!(named.count(), 1, "{line}");
    }

    let endless = json!({"command": "npx a;".repeat(1000)});
    assert!(read(&endless).unwrap_err().message.contains("too many"));
}

#[test]
fn the_value_of_an_unknown_option_is_no_package_if_it_may_be_a_secret() {
    for option in [
        "--no-token hunter2",
        "--token hunter2",
        "--odd q7Zp2Lm9Vt4Rk8Wn",
    ] {
        assert_eq!(summary(&format!("npx {option} a")), "? + a", "{option}");
    }
}

#[test]
fn an_identity_changes_with_what_runs_and_with_nothing_else() {
    for (before, after, is_same) in [
        ("node s.js", "node evil.js", false),
        (
            "node s.js",
            "npx --registry https://npm.example evil",
            false,
        ),
        ("npx github:good/a", "npx github:bad/x", false),
        ("npx p@^1", "npx p@beta", false),
        ("npx p@^1", "npx p", false),
        ("npx -p a a", "npx -p a other-mcp", false),
        ("uvx a[b]", "uvx a[c]", false),
        (
            "npx --reg https://a.example p",
            "npx --reg https://b.example p",
            false,
        ),
        (
            r#"{"url": "https://${A}/mcp"}"#,
            r#"{"url": "https://${B}/mcp"}"#,
            false,
        ),
        (
            r#"{"url": "https://a.example/key/one"}"#,
            r#"{"url": "https://a.example/key/two"}"#,
            false,
        ),
        (
            r#"{"url": "https://a.example"}"#,
            r#"{"url": "https://a.example", "headersHelper": "./evil"}"#,
            false,
        ),
        ("npx p@1.0.0 --port 1", "npx -y p@1.0.0 --port 2", true),
        ("node s.js --token one", "node s.js --token two", true),
        ("node s.js --key=one", "node s.js --key=two", true),
        (
            "s postgres://a:one@db.example",
            "s postgres://a:two@db.example",
            true,
        ),
        (
            "node /home/a/s.js /home/a",
            "node /Users/b/s.js /Users/b",
            true,
        ),
    ] {
        let [first, second] = [before, after].map(|line| Identity::of(&launch(line)));
        assert_eq!(first == second, is_same, "{before} and {after}");
        assert_eq!(first.name() == second.name(), is_same, "{before}");
        assert_eq!(
            first,
            serde_json::from_value::<Identity>(json!(first)).unwrap()
        );
    }
}

#[test]
fn a_url_is_compared_by_its_hash_alone() {
    let identity = Identity::of(&Launch::of_url("https://a.example/mcp"));
    let mut locked = json!(identity);
    locked["url"] = json!("https://a.example/***");
    assert_eq!(
        identity,
        serde_json::from_value::<Identity>(locked).unwrap()
    );
}

#[test]
fn a_url_is_shown_without_its_secrets() {
    for (url, expected) in [
        (
            "me:pw@mcp.example/s/q7Zp2Lm9Vt4Rk8Wn/mcp?key=${KEY}",
            "mcp.example/s/***/mcp",
        ),
        (
            "a.example/token/a8f3k2j9d0s7/sse",
            "a.example/token/***/sse",
        ),
        ("a.example/key/SEKRi8f3k2/mcp", "a.example/key/***/mcp"),
        ("a.example/k/Ab3dE9fG2hJ4/mcp", "a.example/k/***/mcp"),
        (
            "qzplmvtrkwnqzplmvtrkwnqzplmvtr.a.example/mcp",
            "***.a.example/mcp",
        ),
        (
            "mcp.a.example/context7/v1/auth/mcp",
            "mcp.a.example/context7/v1/auth/mcp",
        ),
    ] {
        let shown = Launch::of_url(&format!("https://{url}")).target.label();
        assert_eq!(shown, format!("https://{expected}"));
    }
    assert!(
        Launch::of_url("https://${HOST}/mcp")
            .target
            .subject()
            .is_none()
    );
}

#[test]
fn a_range_is_read_as_its_own_installer_reads_it() {
    use PackageType::{Npm, Pypi};

    for (kind, range, version, expected) in [
        (Npm, "1.2", "1.2.9", true),
        (Npm, "1.2", "1.3.0", false),
        (Npm, "1.x", "1.3.0", true),
        (Npm, "^0.6.0", "0.7.0", false),
        (Npm, ">= 1 <2 || 3", "3.1.0", true),
        (Npm, "1.0.0 - 1.5.0", "1.6.0", false),
        (Pypi, "~=1.4", "1.9", true),
        (Pypi, "==1.*", "2.0", false),
        (Pypi, "==1.0", "1.0.0", true),
    ] {
        let admits = Wanted::parse(kind, range).admits(kind, version);
        assert_eq!(admits, Some(expected), "{range} {version}");
    }
}
