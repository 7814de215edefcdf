use super::*;

fn launch(line: &str) -> Launch {
    let texts = shlex::split(line).unwrap().into_iter();
    let words: Vec<Word> = texts.map(|text| Word { text, span: 0..0 }).collect();
    Launch::of_command(&words, std::iter::empty())
}

/// The target, and then each companion.
fn summary(line: &str) -> String {
    let launch = launch(line);
    let mut parts = vec![match &launch.target {
        Target::Package(package) => format!("{}:{package}", package.kind),
        Target::Unknown(_) => "?".into(),
        other => other.label(),
    }];
    parts.extend(
        launch
            .companions
            .iter()
            .map(|other| other.package.to_string()),
    );
    parts.join(" + ")
}

#[test]
fn a_launch_is_followed_to_its_server() {
    for (line, expected) in [
        ("npx -y @a/b@1.2.3 --registry x", "npm:@a/b 1.2.3"),
        (r"'C:\Program Files\nodejs\NPX.cmd' a@latest", "npm:a"),
        ("'npx -y @a/docker'", "npm:@a/docker"),
        ("npx --package=a@^1 -p b a-server", "npm:b + a ^1"),
        ("npx -p a -p b a", "npm:a + b"),
        ("npx --token value a", "npm:a"),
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
        ("pipx run --spec a==1.0 b", "pypi:a 1.0"),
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
    for line in [
        "npx github:a/b",
        "npx a/b",
        "npx ./a",
        "npx a@npm:b",
        "npx a.tgz",
        "npx a@${VERSION}",
        "npx --registry https://npm.example a",
        "env npm_config_registry=https://npm.example npx a",
        "uvx --from git+https://git.example/a a",
        "uvx -i https://pypi.example a",
        "docker exec -i a b",
        "npx",
        &format!("{} npx a", "env ".repeat(100)),
    ] {
        assert_eq!(summary(line), "?", "{line}");
    }
}

#[test]
fn a_url_is_shown_without_its_secrets() {
    let shown = |url| Launch::of_url(url).target.label();
    let url = "https://me:pw@mcp.example/s/q7Zp2Lm9Vt4Rk8Wn/mcp?key=${KEY}";
    assert_eq!(shown(url), "https://mcp.example/s/***/mcp");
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
