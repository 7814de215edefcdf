use super::*;
use crate::document::Syntax;

/// Each server as `line key target`, or the fault.
fn read(name: &str, text: &str) -> String {
    let path = Path::new(name);
    let file =
        Document::parse(text, Syntax::of(path)).and_then(|found| ConfigFile::new(path, found));
    let describe = |server: &Server| {
        let label = server.launch.target.label();
        format!("{} {} {label}", server.position.line, server.key)
    };
    match file {
        Ok(file) => file
            .enabled_servers()
            .map(describe)
            .collect::<Vec<_>>()
            .join(", "),
        Err(fault) => fault.at(path).to_string(),
    }
}

#[test]
fn each_clients_shape_is_read() {
    let npx = r#"{"command": "npx", "args": ["a"]}"#;
    for (name, text) in [
        (".mcp.json", format!("{{\"mcpServers\": {{\n\"s\": {npx}}}}}")),
        (".mcp.json", format!("{{\n\"s\": {npx}}}")),
        ("settings.json", format!("\u{FEFF}// é\r{{\"mcp\": {{\"servers\": {{\"s\": {npx},}}}}}}")),
        (".claude.json", format!("{{\"projects\": {{\"/p\":\r\n{{\"mcpServers\": {{\"s\": {npx}}}}}}}}}")),
        ("cline.json", format!("{{\"mcpServers\": {{\n\"s\": {{\"transport\": {npx}}}}}}}")),
        ("opencode.json", "{\"mcp\": {\n\"s\": {\"command\": [\"npx\", \"a\"]}, \"t\": {\"enabled\": false}}}".into()),
        ("zed.json", "{\"context_servers\": {\n\"s\": {\"command\": {\"path\": \"npx\", \"args\": [\"a\"]}}}}".into()),
        ("config.toml", "# é\n[mcp_servers.s]\ncommand = 'npx'\nargs = ['a']\n[mcp_servers.s.env]\nA = '1'".into()),
        ("config.yaml", "extensions: # éé\n  s:\n    cmd: npx\n    args: [a]\n  t:\n    type: builtin\n".into()),
    ] {
        assert_eq!(read(name, &text), "2 s a", "{text}");
    }
}

#[test]
fn no_server_hides_another() {
    for (text, expected) in [
        (r#"{"mcpServers": {"url": "", "s": A}}"#, "1 s a"),
        (r#"{"mcpServers": {"command": "x", "s": A}}"#, "1 s a"),
        (
            r#"{"servers": {"t": {"command": "x"}}, "s": A}"#,
            "1 t local code, 1 s a",
        ),
        (r#"{"mcp.servers": {"s": A}}"#, "1 s a"),
        (r#"{"mcp.servers.s": A}"#, "1 mcp.servers.s a"),
        (r#"{"settings": {"mcp.servers": {"s": A}}}"#, "1 s a"),
        (
            r#"{"s": {"httpUrl": "https://a.example", "url": "https://b.example"}}"#,
            "1 s https://a.example, 1 s https://b.example",
        ),
        (
            r#"{"s": {"command": "x", "url": "https://b.example", "transport": A}}"#,
            "1 s local code, 1 s https://b.example, 1 s a",
        ),
    ] {
        let text = text.replace('A', r#"{"command": "npx", "args": ["a"]}"#);
        let found = read(".mcp.json", &text);
        assert!(found.ends_with(expected), "{text}: {found}");
    }
}

#[test]
fn a_server_named_like_a_member_or_a_section_is_one_server() {
    let text = r#"{"mcpServers": {"url": {"command": "x"}}}"#;
    assert_eq!(read(".mcp.json", text), "1 url local code");
    let text = r#"{"servers": {"command": "x", "env": {}}}"#;
    assert_eq!(read(".mcp.json", text), "1 servers local code");
}

#[test]
fn a_switch_counts_only_where_the_client_obeys_it() {
    let text = r#"{"mcpServers": {"s": {"command": "x", "disabled": true, "enabled": false}}}"#;
    assert_eq!(read(".mcp.json", text), "1 s local code");
    assert_eq!(read(".kiro/settings/mcp.json", text), "");
}

#[test]
fn a_fault_names_its_line_and_quotes_nothing() {
    for (name, text) in [
        ("a.json", "{\"a\": 1,\n\"b\": hunter2}"),
        ("a.json", "{\n\"mcpServers\": [{\"url\": \"hunter2\"}]}"),
        ("a.toml", "a = 1\nb = hunter2"),
        ("a.yaml", "a: &x hunter2\nb: *x"),
    ] {
        let fault = read(name, text);
        assert!(fault.starts_with(&format!("{name}:2: ")), "{fault}");
        assert!(!fault.contains("hunter2"), "{fault}");
    }
}
