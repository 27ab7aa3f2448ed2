//! Locates or installs libtorch, and configures commands to use it.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{install, process};

/// The version that the pinned `tch` binds.
pub const VERSION: &str = "2.16.0";
/// The libraries that the CPU library of the Linux wheel links to.
const CPU_DEPENDENCIES: [&str; 2] = ["nvidia-cuda-runtime==13.2.86", "nvidia-cuda-cupti==13.2.86"];
const MIN_DRIVER_VERSION: u32 = 580;
const NVRTC_VERSION: &str = "13.2.86";
/// The directory of NVIDIA's shared libraries, relative to the Python packages directory.
pub const NVIDIA_LIBRARIES: &str = "nvidia/cu13/lib";

/// An installed libtorch.
pub struct Libtorch {
    directory: PathBuf,
    libraries: Vec<PathBuf>,
}

impl Libtorch {
    /// Uses `LIBTORCH` if it is set, and otherwise PyTorch's wheel, which is installed on first
    /// use.
    pub fn set_up() -> Result<Self> {
        require_compiler()?;
        let directory = match env::var_os("LIBTORCH").filter(|value| !value.is_empty()) {
            Some(directory) => validate_user_directory(Path::new(&directory))?,
            None => install_wheel()
                .with_context(|| {
                    format!("libtorch {VERSION} is missing (LIBTORCH can name your own)")
                })?
                .join("torch"),
        };
        let libraries = vec![directory.join("lib"), directory.with_file_name(NVIDIA_LIBRARIES)];
        Ok(Self { directory, libraries })
    }

    /// The value for `LIBTORCH`.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Installs NVRTC, NVIDIA's run-time compiler, unless libtorch includes it.
    pub fn add_nvrtc(&mut self) -> Result<()> {
        if !self.libraries.iter().any(|directory| directory.join("libnvrtc.so.13").exists()) {
            let package = format!("nvidia-cuda-nvrtc=={NVRTC_VERSION}");
            let directory = install::install_packages(
                &format!("nvrtc-{NVRTC_VERSION}"),
                &["--no-deps", &package],
            )?;
            self.libraries.push(directory.join(NVIDIA_LIBRARIES));
        }
        Ok(())
    }

    /// Sets `LIBTORCH` for a cargo command.
    pub fn configure_build<'a>(&self, cargo: &'a mut Command) -> &'a mut Command {
        cargo.env("LIBTORCH", &self.directory)
    }

    /// Adds libtorch and NVIDIA's libraries to the library search path of `command`.
    pub fn configure_library_path<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        prepend_library_path(command, &self.libraries)
    }
}

/// Prepends `directories` to the shared library search path of `command`.
pub fn prepend_library_path<'a>(
    command: &'a mut Command,
    directories: &[PathBuf],
) -> &'a mut Command {
    let (variable, separator) = match env::consts::OS {
        "windows" => ("PATH", ";"),
        "macos" => ("DYLD_LIBRARY_PATH", ":"),
        _ => ("LD_LIBRARY_PATH", ":"),
    };
    let inherited = env::var_os(variable).filter(|value| !value.is_empty());
    let entries: Vec<OsString> = directories.iter().map(OsString::from).chain(inherited).collect();
    command.env(variable, entries.join(separator.as_ref()))
}

fn validate_user_directory(directory: &Path) -> Result<PathBuf> {
    ensure!(
        directory.join("lib").is_dir(),
        "LIBTORCH is {}, which has no lib directory: set it to the directory of libtorch {VERSION} that holds \
         include and lib, or unset LIBTORCH to have it installed",
        directory.display()
    );
    // Build scripts run in other working directories, so the path must be absolute.
    Ok(path::absolute(directory)?)
}

fn install_wheel() -> Result<PathBuf> {
    let torch = format!("torch=={VERSION}");
    let is_linux = cfg!(target_os = "linux");
    if is_linux && has_suitable_gpu() {
        return install::install_packages(&format!("libtorch-{VERSION}-cuda"), &[&torch]);
    }
    let mut args = vec!["--no-deps", &torch];
    if is_linux {
        args.extend(CPU_DEPENDENCIES);
    }
    install::install_packages(&format!("libtorch-{VERSION}"), &args)
}

/// Returns true if there is an NVIDIA GPU whose driver supports the wheel's CUDA 13.
fn has_suitable_gpu() -> bool {
    let mut query = Command::new("nvidia-smi");
    let output = query.args(["--query-gpu=driver_version", "--format=csv,noheader"]).output();
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    match text.unwrap_or_default().split('.').next().map(str::parse::<u32>) {
        Some(Ok(driver)) if driver < MIN_DRIVER_VERSION => {
            eprintln!(
                "PyTorch's wheel needs NVIDIA driver {MIN_DRIVER_VERSION} or later, and this is \
                 {driver}. The language model will use the CPU, unless LIBTORCH names a libtorch \
                 {VERSION} for CUDA 12."
            );
            false
        }
        Some(Ok(_)) => true,
        _ => Path::new("/dev/nvidiactl").exists(),
    }
}

/// Fails early if there is no C++ compiler, which torch-sys needs only after a download and a long
/// build.
fn require_compiler() -> Result<()> {
    ensure!(
        cfg!(windows)
            || env::var_os("CXX").is_some()
            || process::is_successful(Command::new("c++").arg("--version")),
        "no C++ compiler was found: install one (Debian and Ubuntu: `apt install g++`) or set CXX"
    );
    Ok(())
}
