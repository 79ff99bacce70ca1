//! What a job holds at this moment. A limit on address space would not do: a JVM reserves far more than it uses.

use std::fs;
use std::path::Path;

/// The resident bytes of a process and of all that descend from it.
pub fn memory(root: i32) -> u64 {
    let processes: Vec<_> = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| {
            let id: i32 = entry.file_name().to_str()?.parse().ok()?;
            let status = String::from_utf8_lossy(&fs::read(entry.path().join("status")).ok()?).into_owned();
            let number = |name| {
                status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse::<u64>().ok()
            };
            Some((id, number("PPid:")? as i32, number("VmRSS:")? << 10))
        })
        .collect();
    let (mut family, mut total) = (vec![root], 0);
    while let Some(member) = family.pop() {
        total += processes.iter().find(|&&(id, ..)| id == member).map_or(0, |&(.., bytes)| bytes);
        family.extend(processes.iter().filter(|&&(_, parent, _)| parent == member).map(|&(id, ..)| id));
    }
    total
}

pub fn disk(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}
