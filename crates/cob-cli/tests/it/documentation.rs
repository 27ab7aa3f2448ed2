//! The commands of the README, the tutorial and the help, run verbatim by a shell.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::common::TestDirectory;

fn get_workspace_root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// Creates a directory with the parts of a built checkout that the commands use.
fn create_checkout() -> TestDirectory {
    let directory = TestDirectory::new();
    fs::create_dir_all(directory.path().join("target/release")).unwrap();
    symlink(env!("CARGO_BIN_EXE_cob"), directory.path().join("target/release/cob")).unwrap();
    symlink(get_workspace_root().join("fixtures"), directory.path().join("fixtures")).unwrap();
    directory
}

fn run_script(directory: &TestDirectory, script: &str) -> String {
    let output = directory.build_shell_command(&format!("set -e\n{script}")).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs each `sh` block of a page, except the lines that call Cargo, which runs this test. A
/// `text` block directly after one is its expected output. Returns how many commands ran.
fn run_page(page: &str) -> usize {
    let directory = create_checkout();
    let text = fs::read_to_string(get_workspace_root().join(page)).unwrap();
    let parts: Vec<_> = text.split("```").collect();
    let mut command_count = 0;
    for (index, part) in parts.iter().enumerate().skip(1).step_by(2) {
        let Some(block) = part.strip_prefix("sh\n") else { continue };
        let lines: Vec<_> = block.lines().filter(|line| !line.starts_with("cargo ")).collect();
        command_count += lines.iter().filter(|line| line.contains("cob ")).count();
        let printed = run_script(&directory, &lines.join("\n"));
        let next = parts.get(index + 2).filter(|_| parts[index + 1].trim().is_empty());
        if let Some(expected) = next.and_then(|block| block.strip_prefix("text\n")) {
            assert_eq!(printed, expected, "{page}: {block}");
        }
    }
    command_count
}

#[test]
fn readme_commands_run() {
    assert!(run_page("README.md") >= 4);
}

#[test]
fn tutorial_commands_run() {
    assert!(run_page("docs/tutorial.md") >= 10);
}

#[test]
fn help_examples_run() {
    let directory = create_checkout();
    let help = directory.run_text("--help", &[]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names =
        listed.map_while(|line| line.split_whitespace().next()).filter(|&name| name != "help");
    let names: Vec<_> = names.collect();
    assert!(names.len() >= 10, "{help}");
    for name in names {
        let help = directory.run_text(name, &["--help"]);
        let (_, examples) = help.split_once("Example:\n").expect(name);
        assert!(examples.contains(&format!("cob {name}")), "{help}");
        // This one downloads T5 and trains for minutes. Its own test uses a tiny T5.
        if name == "paper" {
            continue;
        }
        // Only a terminal has a prompt.
        run_script(
            &directory,
            &examples.replace("    # opens a prompt", " <<END\ncapital(peru, X)\nEND"),
        );
    }
}
