//! Checks that the release works without a checkout.
//!
//! `cob` is installed from the last commit through a git URL, and from the output of `cargo
//! package`. Then, for each published library, a new project depends on that package alone and runs
//! its crate-level doc example. The packages come from `cargo metadata`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::Workspace;
use crate::libtorch::Libtorch;
use crate::{install, process};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const QUERY: &str = "answer(X) :- borders(chile, C), capital(C, X).";

struct ReleaseCheck {
    workspace: Workspace,
    /// A temporary directory outside the checkout.
    directory: PathBuf,
    /// `None` skips the language model.
    libtorch: Option<Libtorch>,
}

/// Runs every check. Packages that require libtorch are skipped unless `with_lm` is true.
pub fn check_release(with_lm: bool) -> Result<()> {
    let workspace = Workspace::locate()?;
    let directory = install::cache_directory()?.join("release");
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    let libtorch = with_lm.then(Libtorch::set_up).transpose()?;
    unpack_packages(&workspace, &directory)?;
    let check = ReleaseCheck { workspace, directory, libtorch };
    for with_lm in [false].into_iter().chain(with_lm.then_some(true)) {
        let url = format!("file://{}", check.workspace.root.display());
        check.check_install(
            "git",
            check.cargo_command("install").args(["--git", &url, "cob-cli"]),
            with_lm,
        )?;
        let mut packaged = check.patched_cargo_command("install");
        check.check_install(
            "packages",
            packaged.arg("--path").arg(check.unpacked_path("cob-cli")),
            with_lm,
        )?;
    }
    for name in check.library_names() {
        if with_lm || !check.workspace.requires_libtorch(name) {
            check.run_doc_example(name)?;
        }
    }
    Ok(fs::remove_dir_all(&check.directory)?)
}

/// Packages every published crate and unpacks it in `directory`.
fn unpack_packages(workspace: &Workspace, directory: &Path) -> Result<()> {
    let mut package = crate::cargo::base_command();
    package.current_dir(&workspace.root).args(["package", "--quiet", "--no-verify"]);
    package.arg("--target-dir").arg(directory);
    let names: Vec<_> = workspace.published_packages().map(|package| &package.name).collect();
    process::run(package.args(names.iter().flat_map(|name| ["--package", name])))?;
    for name in names {
        // Packaged files have a fixed old mtime, which cargo would treat as up to date. `-m` resets
        // it.
        let archive = format!("package/{name}-{VERSION}.crate");
        process::run(Command::new("tar").current_dir(directory).args(["-xzmf", &archive]))?;
        for file in ["LICENSE", "README.md"] {
            let path = directory.join(format!("{name}-{VERSION}/{file}"));
            ensure!(path.is_file(), "the package {name} has no {file}");
        }
    }
    Ok(())
}

impl ReleaseCheck {
    fn library_names(&self) -> impl Iterator<Item = &String> {
        let libraries = self.workspace.published_packages().filter(|package| package.is_library());
        libraries.map(|package| &package.name)
    }

    fn unpacked_path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}-{VERSION}"))
    }

    /// Creates a cargo command that shares the workspace's intermediate files, so each dependency
    /// is compiled once.
    fn cargo_command(&self, subcommand: &str) -> Command {
        let mut cargo = self.workspace.cargo_command(subcommand, "release-check");
        cargo.current_dir(&self.directory).arg("--quiet");
        if let Some(libtorch) = &self.libtorch {
            libtorch.configure_build(&mut cargo);
            for package in ["tch", "torch-sys"] {
                cargo.arg(format!("--config=profile.release.package.{package}.opt-level=1"));
            }
        }
        cargo
    }

    /// Creates a cargo command in which the unpacked packages replace those of the registry.
    fn patched_cargo_command(&self, subcommand: &str) -> Command {
        let mut cargo = self.cargo_command(subcommand);
        for name in self.library_names() {
            cargo.arg(format!(
                "--config=patch.crates-io.{name}.path='{}'",
                self.unpacked_path(name).display()
            ));
        }
        cargo
    }

    /// Runs the command `install`, and then `cob train` and `cob ask` with the installed
    /// executable.
    fn check_install(&self, source: &str, install: &mut Command, with_lm: bool) -> Result<()> {
        let root = self.directory.join(format!("{source}-{with_lm}"));
        process::run(install.arg("--root").arg(&root).args(with_lm.then_some("--features=lm")))?;
        let cob = |subcommand| {
            let mut cob = Command::new(root.join("bin/cob"));
            // `cargo run` sets a library search path that users do not have.
            cob.current_dir(&root).env_remove("LD_LIBRARY_PATH").args([subcommand, "--json"]);
            cob
        };
        let mut train = cob("train");
        let fixtures = self.workspace.root.join("fixtures");
        train.arg(fixtures.join("countries")).args(["--out", "model", "--updates", "20"]);
        if with_lm {
            train.args(["--engine", "lm", "--base-model"]).arg(fixtures.join("tiny-t5"));
        }
        process::read_json(&mut train, "")?;
        let engine = if with_lm { "lm" } else { "link" };
        let replies =
            process::read_json(cob("ask").args(["model", QUERY, "--engine", engine]), "")?;
        let has_answers = |list| replies.first().is_some_and(|reply| reply[list][0].is_object());
        ensure!(
            has_answers("known") && has_answers("predicted"),
            "cob from {source} answered {replies:?}"
        );
        println!("Installed from {source}, cob trains {engine} and answers");
        Ok(())
    }

    /// Runs the doc example of the package `name` in a project that has no other dependency.
    fn run_doc_example(&self, name: &str) -> Result<()> {
        let source = fs::read_to_string(self.unpacked_path(name).join("src/lib.rs"))?;
        let example =
            extract_doc_example(&source).with_context(|| format!("{name} has no doc example"))?;
        // A hidden line of the example may load the tiny T5 fixture instead of downloading a model.
        let fixtures = self.workspace.root.join("fixtures");
        let example = example.replace("../../fixtures", &fixtures.to_string_lossy());
        let project = self.directory.join(format!("uses-{name}"));
        fs::create_dir_all(project.join("src"))?;
        fs::write(project.join("src/main.rs"), example)?;
        let package = format!("[package]\nname = \"uses-{name}\"\nedition = \"2024\"\n");
        fs::write(
            project.join("Cargo.toml"),
            format!("{package}[dependencies]\n{name} = \"{VERSION}\"\n"),
        )?;
        let mut run = self.patched_cargo_command("run");
        if let Some(libtorch) = &self.libtorch {
            libtorch.configure_library_path(&mut run);
        }
        process::run_setup_step(run.current_dir(project))?;
        println!("A project that depends on {name} alone runs its example");
        Ok(())
    }
}

/// Converts the first code block of the crate-level documentation in `source` to a program.
fn extract_doc_example(source: &str) -> Option<String> {
    let docs = source.lines().filter_map(|line| line.strip_prefix("//!")).map(str::trim);
    let code = docs.skip_while(|line| *line != "```").skip(1).take_while(|line| *line != "```");
    let lines: Vec<_> = code.map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
    let result =
        if lines.last()?.starts_with("Ok::") { " -> impl std::process::Termination" } else { "" };
    Some(format!("fn main(){result} {{\n{}\n}}\n", lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doc_example_includes_hidden_lines() {
        let source = "//! Words.\n//!\n//! ```\n//! # let a = 1;\n//! f(a);\n//! ```\nmod f;";
        assert_eq!(extract_doc_example(source).unwrap(), "fn main() {\nlet a = 1;\nf(a);\n}\n");
        assert_eq!(extract_doc_example("//! Words."), None);
    }

    #[test]
    fn published_libraries_are_discovered_and_have_a_doc_example() {
        let workspace = Workspace::locate().unwrap();
        assert!(workspace.requires_libtorch("cob-lm") && !workspace.requires_libtorch("cob"));
        let check = ReleaseCheck { workspace, directory: PathBuf::new(), libtorch: None };
        let names: Vec<_> = check.library_names().map(String::as_str).collect();
        assert!(names.contains(&"cob-box") && !names.contains(&"cob-benches"), "{names:?}");
        for name in names {
            let path = check.workspace.root.join(format!("crates/{name}/src/lib.rs"));
            let source = fs::read_to_string(path).unwrap();
            assert!(
                extract_doc_example(&source).is_some(),
                "{name} has no crate-level doc example"
            );
        }
    }
}
