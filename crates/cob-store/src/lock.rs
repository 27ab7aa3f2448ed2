//! The exclusive write lock on a model directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process;

use same_file::Handle;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Result, StoreError};

/// The file that a writer locks with `flock`. It outlives only a writer that crashed.
pub(crate) const LOCK_FILE: &str = ".cob-lock";
/// On a file system without `flock`, the file that holds the writer's process id and host name.
pub(crate) const OWNER_FILE: &str = ".cob-owner";

/// Excludes other writers from a directory until it is dropped.
#[derive(Debug)]
pub(crate) struct DirectoryLock {
    lock_file: File,
    /// The files to remove on release, in order.
    paths: Vec<PathBuf>,
}

impl DirectoryLock {
    /// Locks `directory` without blocking.
    pub fn acquire(directory: &Path) -> Result<Self> {
        let lock_path = directory.join(LOCK_FILE);
        let lock_file =
            File::create(&lock_path).map_err(StoreError::from_write_error(directory))?;
        let paths = match lock_file.try_lock() {
            // The previous holder unlinks the file before it unlocks, and a third process may have
            // created a new one.
            Ok(()) if is_same_file(&lock_file, &lock_path).unwrap_or(false) => vec![lock_path],
            Ok(()) | Err(TryLockError::WouldBlock) => {
                return Err(StoreError::Busy(directory.into()));
            }
            // NFS, Lustre and FUSE mounts report a missing `flock` with different error codes.
            Err(TryLockError::Error(_)) => vec![lock_path, create_owner_file(directory)?],
        };
        Ok(Self { lock_file, paths })
    }
}

impl Drop for DirectoryLock {
    fn drop(&mut self) {
        for path in &self.paths {
            _ = fs::remove_file(path);
        }
        _ = self.lock_file.unlock();
    }
}

/// Creates [`OWNER_FILE`] exclusively, replacing one whose process has ended on this host.
fn create_owner_file(directory: &Path) -> Result<PathBuf> {
    let path = directory.join(OWNER_FILE);
    let host_name = System::host_name().unwrap_or_default();
    if let Ok(owner) = fs::read_to_string(&path) {
        let local_process = owner.trim_end().strip_suffix(&format!(" on {host_name}"));
        match local_process.and_then(|process_id| process_id.parse().ok()) {
            Some(process_id) if is_running(process_id) => {
                return Err(StoreError::Busy(directory.into()));
            }
            Some(_) => fs::remove_file(&path).map_err(StoreError::from_write_error(&path))?,
            None => {
                let message = format!(
                    "it is locked by process {}; delete {} if that process has ended",
                    owner.trim_end(),
                    path.display()
                );
                let cause = io::Error::new(ErrorKind::ResourceBusy, message);
                return Err(StoreError::from_write_error(directory)(cause));
            }
        }
    }
    let owner = format!("{} on {host_name}\n", process::id());
    match File::create_new(&path).and_then(|mut file| file.write_all(owner.as_bytes())) {
        Ok(()) => Ok(path),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            Err(StoreError::Busy(directory.into()))
        }
        Err(cause) => Err(StoreError::from_write_error(&path)(cause)),
    }
}

/// Returns true if the process exists, or if the system does not list processes.
fn is_running(process_id: Pid) -> bool {
    let Ok(mut system) = System::new() else { return true };
    let processes = ProcessesToUpdate::Some(&[process_id]);
    system.refresh_processes_specifics(processes, true, ProcessRefreshKind::nothing());
    system.process(process_id).is_some()
}

fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    Ok(Handle::from_file(file.try_clone()?)? == Handle::from_path(path)?)
}
