//! The build of `cob` that includes the language model.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::cargo::Workspace;
use crate::libtorch::Libtorch;

/// The `cob` executable with the language model built in.
pub struct Cob {
    program: PathBuf,
    libtorch: Libtorch,
}

impl Cob {
    /// Sets up libtorch and rebuilds the executable if needed.
    pub fn build() -> Result<Self> {
        let libtorch = Libtorch::set_up()?;
        let program = Workspace::locate()?.build_cob("lm", |cargo| {
            libtorch.configure_build(cargo).args(["--features", "lm"]);
        })?;
        Ok(Self { program, libtorch })
    }

    /// Creates a command that runs the executable in the caller's working directory.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        self.libtorch.configure_library_path(&mut command);
        command
    }
}
