//! The spin count of libtorch's OpenMP threads.

use crate::common::TestDirectory;

/// Returns the spin count that libgomp reports when `cob` starts with `variables`.
fn get_spin_count(variables: &[(&str, &str)]) -> String {
    let directory = TestDirectory::new();
    let mut command = directory.build_command("--version", &[]);
    command.env_remove("GOMP_SPINCOUNT").env_remove("OMP_WAIT_POLICY");
    command.env("OMP_DISPLAY_ENV", "verbose").envs(variables.iter().copied());
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with(b"cob "), "{output:?}");
    let stderr = String::from_utf8(output.stderr).unwrap();
    let lines: Vec<_> = stderr.lines().filter(|line| line.contains("GOMP_SPINCOUNT")).collect();
    assert_eq!(lines.len(), 1, "libgomp must be initialised once: {stderr}");
    lines[0].split('\'').nth(1).unwrap().to_owned()
}

#[test]
fn spin_count_is_low_by_default() {
    assert_eq!(get_spin_count(&[]), "1000");
}

#[test]
fn user_settings_take_precedence() {
    assert_eq!(get_spin_count(&[("GOMP_SPINCOUNT", "77")]), "77");
    assert_eq!(get_spin_count(&[("OMP_WAIT_POLICY", "passive")]), "0");
}
