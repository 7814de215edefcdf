//! What the name of a program says about it.

use super::{Package, Word};

/// How a path starts that does not depend on the project's folder.
#[rustfmt::skip]
const ANCHORS: &[&str] = &[
    "/", "~/", "$HOME/", "${HOME}/", "${env:HOME}/", "${userHome}/", "%APPDATA%/", "%LOCALAPPDATA%/",
    "%USERPROFILE%/", "%ProgramFiles%/",
];

/// Most Python servers bring these with them, and they run any script.
const SCRIPT_HOSTS: &[&str] = &["mcp", "fastmcp"];

/// `npx` for `C:\nodejs\NPX.cmd`.
pub fn name(command: &str) -> String {
    let name = command.trim().rsplit(['/', '\\']).next();
    let name = name.unwrap_or_default().to_ascii_lowercase();
    match name.rsplit_once('.') {
        Some((stem, "exe" | "cmd" | "bat" | "ps1")) => stem.to_owned(),
        _ => name,
    }
}

/// A relative path leads into the project, where a file named `npx` can be anything.
pub fn is_installed(command: &str) -> bool {
    !command.contains(['/', '\\']) || is_absolute(command)
}

pub fn is_absolute(path: &str) -> bool {
    let path = path.trim().replace('\\', "/");
    let has_drive = path.get(1..3) == Some(":/");
    let may_lead_back = path.contains("/../") || path.contains("/proc/");
    (has_drive || ANCHORS.iter().any(|anchor| path.starts_with(anchor))) && !may_lead_back
}

/// Whether the command after `--package` or `--from` is the package's own. A runner would as
/// readily start `sh` or `node` there, and only the name tells them apart.
pub fn belongs_to(package: &Package, command: &[Word]) -> bool {
    let fold = |name: &str| name.to_ascii_lowercase().replace(['_', '.'], "-");
    let identifier = fold(package.identifier.trim_start_matches('@'));

    match command {
        [python, flag, module, ..] if python.text == "python" && flag.text == "-m" => {
            let top = fold(module.text.split('.').next().unwrap_or_default());
            let is_stem = identifier.starts_with(&format!("{top}-"));
            top == identifier || (is_stem && module.text.contains("mcp"))
        }
        [program, ..]
            if !program
                .text
                .contains(['/', '\\', ' ', ';', '&', '|', '$', '`']) =>
        {
            let program = fold(&name(&program.text));
            let has_name = identifier.split('/').any(|part| {
                let words = format!("-{program}-");
                words.contains(&format!("-{part}-"))
            });
            let is_server = program.contains("mcp") || program.ends_with("-server");
            has_name || (is_server && !SCRIPT_HOSTS.contains(&program.as_str()))
        }
        _ => false,
    }
}
