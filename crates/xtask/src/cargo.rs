//! The workspace's metadata, and cargo commands that share one release build.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::process;

/// The output of `cargo metadata --no-deps`.
#[derive(Deserialize)]
pub struct Workspace {
    /// The directory of the root manifest.
    #[serde(rename = "workspace_root")]
    pub root: PathBuf,
    /// Cargo's directory for final artifacts.
    #[serde(rename = "target_directory")]
    pub target: PathBuf,
    /// Cargo's directory for intermediate files.
    build_directory: PathBuf,
    packages: Vec<Package>,
}

/// A member of the workspace.
#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    /// The registries that it may be published to. `None` allows all of them.
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    optional: bool,
    /// `dev` or `build`, or `None` for a normal dependency.
    kind: Option<String>,
}

impl Package {
    pub fn is_library(&self) -> bool {
        self.targets.iter().flat_map(|target| &target.kind).any(|kind| kind == "lib")
    }
}

impl Workspace {
    /// Runs `cargo metadata`, which respects the user's cargo configuration.
    pub fn locate() -> Result<Self> {
        let mut command = base_command();
        command.args(["metadata", "--no-deps", "--format-version=1"]);
        let metadata = process::read_json(&mut command, "")?.pop().unwrap_or_default();
        serde_json::from_value(metadata).context("cannot parse the output of `cargo metadata`")
    }

    /// Returns the members that do not set `publish = false`.
    pub fn published_packages(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| !package.publish.as_ref().is_some_and(Vec::is_empty))
    }

    /// Returns true if the package `name` links libtorch even without optional features.
    pub fn requires_libtorch(&self, name: &str) -> bool {
        let member = self.packages.iter().find(|package| package.name == name);
        let dependencies = member.into_iter().flat_map(|package| &package.dependencies);
        let mut required =
            dependencies.filter(|dependency| !dependency.optional && dependency.kind.is_none());
        name == "tch" || required.any(|dependency| self.requires_libtorch(&dependency.name))
    }

    /// Creates a cargo command for the release profile that writes its executables to
    /// `target/VARIANT/release`.
    ///
    /// All variants share the intermediate files of a plain `cargo build --release`, so nothing is
    /// compiled twice, and no feature set overwrites the `cob` executable of another.
    pub fn cargo_command(&self, subcommand: &str, variant: &str) -> Command {
        let mut command = base_command();
        command
            .env("CARGO_BUILD_BUILD_DIR", &self.build_directory)
            .args([subcommand, "--profile=release", "--target-dir"])
            .arg(self.target.join(variant));
        command
    }

    /// Builds a variant of `cob` and returns the path of the executable.
    pub fn build_cob(
        &self,
        variant: &str,
        configure: impl FnOnce(&mut Command),
    ) -> Result<PathBuf> {
        self.build_executable(variant, "cob-cli", "cob", configure)
    }

    /// Builds the executable `program` of `package` and returns its path.
    pub fn build_executable(
        &self,
        variant: &str,
        package: &str,
        program: &str,
        configure: impl FnOnce(&mut Command),
    ) -> Result<PathBuf> {
        let mut cargo = self.cargo_command("build", variant);
        cargo.args(["--package", package, "--message-format=json-render-diagnostics"]);
        configure(&mut cargo);
        process::read_json(&mut cargo, "")?
            .iter()
            .filter(|message| message["target"]["name"] == program)
            .find_map(|message| message["executable"].as_str().map(PathBuf::from))
            .with_context(|| format!("cargo built no program named {program}"))
    }
}

/// Creates a command for the cargo that launched this program.
pub fn base_command() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` sets these variables for xtask. Some build scripts track them, and would rerun on
    // every switch between xtask and plain cargo.
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_"];
        if prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            command.env_remove(name);
        }
    }
    command
}
