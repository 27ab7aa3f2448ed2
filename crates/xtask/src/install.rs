//! Python packages, installed once into the user's cache.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process;

/// The Python that runs pip.
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// Installs packages into the cache directory `name` unless it exists, and returns its path.
pub fn install_packages(name: &str, pip_args: &[&str]) -> Result<PathBuf> {
    install_once(&cache_directory()?.join(name), |staging| {
        require_module("pip")?;
        let mut pip = pip_install(Path::new(PYTHON));
        process::run_setup_step(pip.args(["--no-compile", "--target"]).arg(staging).args(pip_args))
    })
}

/// Creates the virtual environment `name` with `packages` unless it exists, and returns the path of
/// its Python.
pub fn create_virtual_environment(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let python = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
    let directory = install_once(&cache_directory()?.join(name), |staging| {
        require_module("venv")?;
        process::run_setup_step(Command::new(PYTHON).args(["-m", "venv"]).arg(staging))?;
        process::run_setup_step(pip_install(&staging.join(python)).args(packages))
    })?;
    Ok(directory.join(python))
}

fn require_module(module: &str) -> Result<()> {
    ensure!(
        process::is_successful(Command::new(PYTHON).args(["-m", module, "--help"])),
        "`{PYTHON} -m {module}` does not run: install Python 3.10 or later with {module} \
         (Debian and Ubuntu: `apt install python3-{module}`)"
    );
    Ok(())
}

fn pip_install(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.args(["-m", "pip", "install", "--disable-pip-version-check", "--only-binary=:all:"]);
    command.env("PIP_ROOT_USER_ACTION", "ignore");
    command
}

/// Returns the user's cache directory for cob.
pub fn cache_directory() -> Result<PathBuf> {
    // The XDG specification says to ignore empty and relative values.
    let configured =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("cannot find the home directory: set XDG_CACHE_HOME")?.join("cob"))
}

/// Creates `directory` unless it exists. `populate` writes a staging directory that is then
/// renamed, so an existing directory is always complete. Concurrent callers wait on a file lock.
fn install_once(directory: &Path, populate: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let install = || -> Result<()> {
        fs::create_dir_all(directory.parent().context("the path has no parent directory")?)?;
        let lock = File::create(directory.with_added_extension("lock"))?;
        // Without `flock`, as on some network mounts, only concurrent first runs can conflict.
        _ = lock.lock();
        if directory.exists() {
            return Ok(());
        }
        eprintln!("Installing {} (first run only)", directory.display());
        let staging = directory.with_added_extension("partial");
        if staging.exists() {
            fs::remove_dir_all(&staging)?;
        }
        populate(&staging)?;
        Ok(fs::rename(staging, directory)?)
    };
    if !directory.exists() {
        install().with_context(|| format!("cannot install {}", directory.display()))?;
    }
    Ok(directory.to_owned())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;

    use anyhow::bail;

    use super::*;

    fn write_file(staging: &Path, file: &str) -> Result<()> {
        fs::create_dir_all(staging)?;
        Ok(fs::write(staging.join(file), "")?)
    }

    #[test]
    fn interrupted_install_restarts_from_an_empty_directory() {
        let cache = tempfile::tempdir().unwrap();
        let directory = cache.path().join("cob/library-1.2.3");
        let interrupted = install_once(&directory, |staging| {
            write_file(staging, "partial")?;
            bail!("the disk is full")
        });
        assert!(format!("{:#}", interrupted.unwrap_err()).contains("the disk is full"));
        assert!(!directory.exists());

        install_once(&directory, |staging| write_file(staging, "complete")).unwrap();
        assert!(directory.join("complete").exists());
        assert!(!directory.join("partial").exists());
    }

    #[test]
    fn concurrent_installs_run_once() {
        let cache = tempfile::tempdir().unwrap();
        let directory = cache.path().join("library-1.2.3");
        let run_count = AtomicUsize::new(0);
        let populate = |staging: &Path| {
            run_count.fetch_add(1, Ordering::Relaxed);
            thread::yield_now();
            write_file(staging, "complete")
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert!(install_once(&directory, populate).unwrap().join("complete").exists());
                });
            }
        });
        assert_eq!(run_count.into_inner(), 1);
    }
}
