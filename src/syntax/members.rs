//! Finds copybooks and subprograms by name, as members of a library are found.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

/// The files of each place that was searched, by their names in upper case.
#[derive(Debug, Default)]
pub struct Members(FxHashMap<PathBuf, FxHashMap<String, Vec<PathBuf>>>);

impl Members {
    /// Finds a member by its name in any letter case, with the first of the extensions that exists.
    /// Each place is a folder, or the file itself.
    pub fn find(&mut self, name: &str, places: &[PathBuf], extensions: &[&str]) -> Option<PathBuf> {
        let name = Path::new(name);
        let (folder, wanted) = (name.parent()?, name.file_name()?.to_str()?);
        places.iter().find_map(|place| {
            let place = if place.is_file() { place.clone() } else { place.join(folder) };
            let files = self.0.entry(place).or_insert_with_key(|place| list(place));
            extensions.iter().find_map(|extension| {
                let full = if extension.is_empty() { wanted.to_owned() } else { format!("{wanted}.{extension}") };
                let found = files.get(&full.to_ascii_uppercase())?.iter().filter(|path| path.is_file());
                let is_exact =
                    |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(wanted));
                found.min_by_key(|&path| (!is_exact(path), path)).cloned()
            })
        })
    }
}

fn list(place: &Path) -> FxHashMap<String, Vec<PathBuf>> {
    let paths = fs::read_dir(place)
        .map_or_else(|_| vec![place.to_owned()], |entries| entries.flatten().map(|entry| entry.path()).collect());
    let mut files: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for path in paths {
        files
            .entry(path.file_name().unwrap_or_default().to_string_lossy().to_ascii_uppercase())
            .or_default()
            .push(path);
    }
    files
}
