//! The memory that is free on Linux, where a container or a cluster's job may set a limit far below the machine's.
//!
//! Such a limit belongs to the process's control group, or to any group above that. The cache of files counts as free.

use std::fs;
use std::path::Path;

/// The files of one version of control groups.
struct GroupFiles {
    /// The controllers that `/proc/self/cgroup` names, which are also the folder within `/sys/fs/cgroup`.
    controllers: &'static str,
    limit: &'static str,
    /// The line of `memory.stat` that counts what cannot be freed.
    used: &'static str,
}

const VERSIONS: [GroupFiles; 2] = [
    GroupFiles { controllers: "", limit: "memory.max", used: "anon" },
    GroupFiles { controllers: "memory", limit: "memory.limit_in_bytes", used: "total_rss" },
];

/// `root` is the root of the file system.
pub fn free_memory(root: &Path) -> Option<u64> {
    let own_groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let mut amounts = Vec::from_iter(number_after("MemAvailable:", &root.join("proc/meminfo")).map(|kib| 1024 * kib));
    for line in own_groups.lines() {
        let [_, controllers, group] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
        let Some(files) = VERSIONS.iter().find(|files| files.controllers == controllers) else { continue };
        let free_in = |group: &Path| {
            let folder = root.join("sys/fs/cgroup").join(controllers).join(group);
            let limit: u64 = fs::read_to_string(folder.join(files.limit)).ok()?.trim().parse().ok()?;
            Some(limit.saturating_sub(number_after(files.used, &folder.join("memory.stat")).unwrap_or(0)))
        };
        amounts.extend(Path::new(group.trim_start_matches('/')).ancestors().filter_map(free_in));
    }
    amounts.into_iter().min()
}

fn number_after(key: &str, table: &Path) -> Option<u64> {
    let text = fs::read_to_string(table).ok()?;
    text.split_whitespace().skip_while(|&word| word != key).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_above_a_process_counts() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
            free_memory(root.path())
        };
        assert_eq!(write("proc/meminfo", "MemFree: 1 kB\nMemAvailable: 1000 kB\n"), Some(1_024_000));
        write("proc/self/cgroup", "4:memory:/old\n0::/job/step\n");
        assert_eq!(write("sys/fs/cgroup/job/step/memory.max", "max\n"), Some(1_024_000));
        assert_eq!(write("sys/fs/cgroup/job/memory.max", "900000\n"), Some(900_000));
        assert_eq!(write("sys/fs/cgroup/job/memory.stat", "anon 100000\nfile 700000\n"), Some(800_000));
        assert_eq!(write("sys/fs/cgroup/memory/memory.limit_in_bytes", "500000\n"), Some(500_000));
    }
}
