//! Watches the memory and the disk space that a jail uses in all. The kernel's resource limits
//! apply only to each process and each file.

use std::{
    fs::{self, DirEntry},
    path::Path,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use tokio::{task::spawn_blocking, time::sleep};

const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(25);
const DISK_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// The lines of `/proc/PID/status` that count. The pages of mapped files do not.
const MEMORY_FIELDS: [&str; 3] = ["RssAnon:", "RssShmem:", "VmSwap:"];
/// Each file counts as at least this much, so that empty files are limited too.
const MIN_FILE_BYTES: u64 = 1024;

/// Ends when a process and its descendants together hold more than the limit. `process_id` is 0
/// until the process has started.
pub async fn until_memory_exceeds(process_id: &AtomicU32, limit_bytes: u64) {
    while memory_of_tree(process_id.load(Relaxed)) <= limit_bytes {
        sleep(MEMORY_CHECK_INTERVAL).await;
    }
}

/// A process can end at any moment, so one that cannot be read counts as nothing.
fn memory_of_tree(root: u32) -> u64 {
    let mut total_bytes = 0;
    let mut pending = vec![root];

    while let Some(process) = pending.pop() {
        let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
        total_bytes += memory_in_status(&status);
        pending.extend(children(process));
    }
    total_bytes
}

fn memory_in_status(status: &[u8]) -> u64 {
    // The file holds the name that the process gave itself, which need not be UTF-8.
    let status = String::from_utf8_lossy(status);
    let mut total_kib = 0;

    for line in status.lines() {
        let mut words = line.split_whitespace();
        if let Some(field) = words.next()
            && MEMORY_FIELDS.contains(&field)
            && let Some(Ok(kib)) = words.next().map(str::parse::<u64>)
        {
            total_kib += kib;
        }
    }
    total_kib * 1024
}

/// Linux lists the children of each thread separately.
fn children(process: u32) -> Vec<u32> {
    let mut children = Vec::new();

    for thread in readable_entries(format!("/proc/{process}/task").as_ref()) {
        let ids = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(ids.split_whitespace().flat_map(str::parse::<u32>));
    }
    children
}

/// Ends when the files in a folder are together larger than the limit.
pub async fn until_folder_exceeds(folder: &Path, limit_bytes: u64) {
    while !folder_exceeds(folder, limit_bytes).await {
        sleep(DISK_CHECK_INTERVAL).await;
    }
}

/// A folder that cannot be measured counts as too large.
pub async fn folder_exceeds(folder: &Path, limit_bytes: u64) -> bool {
    let folder = folder.to_owned();

    match spawn_blocking(move || folder_size(&folder)).await {
        Ok(bytes) => bytes > limit_bytes,
        Err(_) => true,
    }
}

/// Symbolic links are not followed.
fn folder_size(root: &Path) -> u64 {
    let mut total_bytes = 0;
    let mut pending = vec![root.to_owned()];

    while let Some(folder) = pending.pop() {
        for entry in readable_entries(&folder) {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };

            total_bytes += metadata.len().max(MIN_FILE_BYTES);
            if metadata.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    total_bytes
}

fn readable_entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(Result::ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_counts_swap_but_not_mapped_files() {
        let status = "Name:\tRssAnon: 9\n\
                      RssAnon:\t     100 kB\n\
                      RssFile:\t    5000 kB\n\
                      RssShmem:\t      20 kB\n\
                      VmSwap:\t       3 kB\n";

        assert_eq!(memory_in_status(status.as_bytes()), 123 * 1024);
    }

    #[test]
    fn a_name_that_is_not_utf8_does_not_hide_memory() {
        let status = b"Name:\tcaf\xc3\nRssAnon:\t     100 kB\n";

        assert_eq!(memory_in_status(status), 100 * 1024);
    }

    #[test]
    fn empty_files_count_and_links_are_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("empty"), "").unwrap();
        fs::write(path("large"), [0; 5000]).unwrap();
        std::os::unix::fs::symlink(".", path("loop")).unwrap();

        assert_eq!(folder_size(folder.path()), 5000 + 2 * MIN_FILE_BYTES);
    }
}
