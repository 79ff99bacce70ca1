//! Makes a file fail for unmodified Java, and tells which files it used or changed.
//!
//! Both work through the file system. Times are set back before a run, so that any use shows as a later time.

use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use nix::fcntl::{AT_FDCWD, FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use crate::runner::scratch::{Scratch, read_output};
use crate::scenario::{Channel, FileSpec, IoOperation, Scenario};

/// Opens, and fails on the first read, because nothing is mapped at address 0.
const UNREADABLE: &str = "/proc/self/mem";

pub struct FileWatch {
    /// The input files that hold records.
    inputs: Vec<(Arc<str>, PathBuf)>,
    fault: Trap,
}

enum Trap {
    None,
    Missing,
    /// A link to something that cannot be opened or read.
    Link(PathBuf),
    /// A file in memory that can be read and not written.
    Sealed(File),
}

impl FileWatch {
    /// Call it after the scenario has been laid out. `folder` is an empty folder of ours.
    pub fn arm(scratch: &Scratch, scenario: &Scenario, folder: &Path) -> Result<Self> {
        let mut watch = Self { inputs: Vec::new(), fault: Trap::None };
        for file in scratch.files() {
            let path = scratch.path_of(file);
            match scenario.fault.as_ref().filter(|fault| fault.file == file.dd).map(|fault| fault.operation) {
                Some(IoOperation::Find) => watch.fault = Trap::Missing,
                Some(IoOperation::Open) => watch.fault = Trap::Link(link(path, folder)?),
                Some(IoOperation::Read) => watch.fault = Trap::Link(link(path, Path::new(UNREADABLE))?),
                Some(IoOperation::Write) => watch.fault = Trap::Sealed(seal(path)?),
                Some(
                    IoOperation::Close
                    | IoOperation::LaterWrite(_)
                    | IoOperation::Sql { .. }
                    | IoOperation::Cics { .. },
                )
                | None => {
                    if file.is_input && !scenario.records(&file.channel()).is_empty() {
                        forget_access(&path)?;
                        watch.inputs.push((file.dd.clone(), path));
                    }
                }
            }
        }
        Ok(watch)
    }

    pub fn fault_was_reached(&self) -> bool {
        match &self.fault {
            Trap::None => false,
            Trap::Missing => true,
            // A program that replaces the link, by deleting or renaming, never meets the fault.
            Trap::Link(path) => fs::symlink_metadata(path).is_ok_and(|link| link.is_symlink() && link.atime() != 0),
            Trap::Sealed(file) => file.metadata().is_ok_and(|sealed| sealed.mtime() != 0),
        }
    }

    /// Call it before the outputs are collected, which reads updated files.
    pub fn unread_inputs(&self) -> Vec<Arc<str>> {
        let is_unread = |path: &Path| {
            // Where reading the file now leaves no trace either, the file system does not record access.
            !was_accessed(path) && fs::symlink_metadata(path).is_ok_and(|file| file.is_file()) && {
                let _ = File::open(path).and_then(|mut file| std::io::Read::read(&mut file, &mut [0]));
                was_accessed(path)
            }
        };
        self.inputs.iter().filter(|(_, path)| is_unread(path)).map(|(dd, _)| dd.clone()).collect()
    }
}

/// The files that only had to be read, and are gone or hold other bytes.
pub fn changed_inputs(scratch: &Scratch, scenario: &Scenario) -> Vec<Channel> {
    let is_only_read = |file: &&FileSpec| !scratch.files().iter().any(|it| it.is_output && it.path == file.path);
    let has_changed = |file: &&FileSpec| {
        let given = scenario.inputs.get(&file.channel());
        given.is_some_and(|it| read_output(&scratch.path_of(file)).ok().flatten() != Some(file.format.join(it)))
    };
    let watched = scratch.files().iter().filter(|_| scenario.fault.is_none());
    watched.filter(is_only_read).filter(has_changed).map(FileSpec::channel).collect()
}

fn was_accessed(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.atime() != 0)
}

fn forget_access(path: &Path) -> Result<()> {
    Ok(utimensat(AT_FDCWD, path, &TimeSpec::new(0, 0), &TimeSpec::UTIME_OMIT, UtimensatFlags::NoFollowSymlink)?)
}

fn link(path: PathBuf, target: &Path) -> Result<PathBuf> {
    if path.exists() {
        fs::remove_file(&path)?;
    }
    symlink(target, &path)?;
    forget_access(&path)?;
    Ok(path)
}

/// Unlike `/dev/full`, this keeps the records of a file that is updated, and shows whether a write was tried.
fn seal(path: PathBuf) -> Result<File> {
    let mut file = File::from(memfd_create("unwritable", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
    file.write_all(&fs::read(&path).unwrap_or_default())?;
    fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_WRITE))?;
    file.set_times(FileTimes::new().set_modified(UNIX_EPOCH))?;
    link(path, Path::new(&format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())))?;
    Ok(file)
}
