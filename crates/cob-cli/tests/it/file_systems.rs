//! Saving on file systems without `flock` or directory `fsync`, simulated with `LD_PRELOAD`.

use std::fs;
use std::process::{Command, Output};

use crate::common::{QUERY, SMALL_SETTINGS, TestDirectory};

/// Fails `flock` with `FLOCK_ERROR`, and `fsync` of a directory with `FSYNC_ERROR`.
const SHIM_SOURCE: &str = "
#include <errno.h>
#include <sys/stat.h>
int flock(int descriptor, int operation) { errno = FLOCK_ERROR; return -1; }
int fsync(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) == 0 && !S_ISDIR(status.st_mode)) return 0;
    errno = FSYNC_ERROR;
    return -1;
}
";

fn create_directory_with_shim(flock_error: &str, fsync_error: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("shim.c", SHIM_SOURCE);
    let status = Command::new("cc")
        .current_dir(directory.path())
        .args(["-shared", "-fPIC", "shim.c", "-o", "shim.so"])
        .args([format!("-DFLOCK_ERROR={flock_error}"), format!("-DFSYNC_ERROR={fsync_error}")])
        .status();
    assert!(status.unwrap().success());
    directory
}

fn train_with_shim(directory: &TestDirectory) -> Output {
    let arguments =
        format!("train countries --out model --engine box --updates 5 {SMALL_SETTINGS}");
    let mut command = directory.build_command(&arguments, &[]);
    command.env("LD_PRELOAD", directory.path().join("shim.so")).output().unwrap()
}

fn assert_exit(output: &Output, expected_status: i32, expected_message: &str) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(expected_status), "{stderr}");
    assert!(stderr.contains(expected_message), "{stderr}");
}

#[test]
fn saves_without_flock_or_directory_fsync() {
    for (flock_error, fsync_error) in
        [("ENOLCK", "EINVAL"), ("ENOSYS", "ENOSYS"), ("EOPNOTSUPP", "EOPNOTSUPP")]
    {
        let directory = create_directory_with_shim(flock_error, fsync_error);
        assert_exit(&train_with_shim(&directory), 0, "");
        assert_exit(&train_with_shim(&directory), 0, "");
        assert_eq!(directory.run_json("ask model", &[QUERY])[0]["engine"], "box");
        // The manifest, the graph and the weights: no lock file remains.
        assert_eq!(directory.path().join("model").read_dir().unwrap().count(), 3);
    }
}

#[test]
fn reports_an_io_error_from_fsync() {
    let directory = create_directory_with_shim("ENOLCK", "EIO");
    assert_exit(&train_with_shim(&directory), 1, "Input/output error");
}

#[test]
fn excludes_a_second_writer_without_flock() {
    let directory = create_directory_with_shim("ENOLCK", "EINVAL");
    assert_exit(&train_with_shim(&directory), 0, "");
    let host_name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();

    directory.write_file("model/.cob-owner", format!("{} on {host_name}", std::process::id()));
    assert_exit(&train_with_shim(&directory), 1, "another training is writing");

    directory.write_file("model/.cob-owner", "17 on other-node\n");
    assert_exit(&train_with_shim(&directory), 1, "process 17 on other-node; delete");

    // Linux's largest process id is 2^22.
    directory.write_file("model/.cob-owner", format!("5000000 on {host_name}"));
    assert_exit(&train_with_shim(&directory), 0, "");
}
