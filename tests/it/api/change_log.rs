//! Taking an export, and following the change log from there.

use super::NAME;
use crate::support::*;

on_both!(following_the_log);

fn first_tool_name(entry: &Value) -> &Value {
    &entry["_meta"]["dev.mcpdex/observations"][0]["tools"][0]["name"]
}

fn following_the_log(db: Db) {
    let registry = db.serve("");
    let server = Mcp::new(&[tool("first", "One")]);
    registry.publish(&remote(NAME, "1.0.0", &server.url));
    registry.observed(NAME);

    // The export has a line with its position in the log, and then a line for each entry.
    let export = registry.get(&format!("{X}/export"));
    let parse = |line| serde_json::from_str(line).unwrap();
    let lines: Vec<Value> = export.text.lines().map(parse).collect();
    assert_eq!(lines.len(), 2);
    assert_eq!(first_tool_name(&lines[1]), "first");
    let imported = db.another().run_with_file("import FILE", &export.text);
    has(&imported.ok(), "1 added");

    // What happens after the export is in the log.
    server.offer(&[tool("second", "Two")]);
    registry.recrawl(NAME);
    let seq = &lines[0]["seq"];
    let epoch = export.header("mcpdex-epoch");
    let since_export = format!("{X}/changes?after={seq}&epoch={epoch}");
    let page = registry.get(&format!("{since_export}&expand=true")).ok();
    assert_eq!(each(&page["changes"], "/kind"), ["changed"]);
    assert_eq!(first_tool_name(&page["changes"][0]["entry"]), "second");

    let next_page = registry.get(&format!("{X}/changes?after={}", page["next"]));
    assert_eq!(next_page.ok()["changes"], json!([]));

    // A position means nothing in another epoch.
    db.run("renew-epoch").ok();
    registry.get(&since_export).is(410, "start again");
}
