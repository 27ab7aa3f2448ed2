//! Runs this suite in a child process, on the mock GPU in `tests/mock/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const MOCK_SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock/gpu.cpp");

/// The directory of the mock driver. Its subdirectories `nvrtc` and `cublas` contain the other
/// libraries.
static LIBRARY_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-gpu");
    let temporary_path = directory.join(std::process::id().to_string());
    std::fs::create_dir_all(&directory).unwrap();
    // A fortified `longjmp` aborts on a switch between fibers.
    let flags =
        ["-std=c++20", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", MOCK_SOURCE, "-ldl", "-o"];
    let status = Command::new("c++").args(flags).arg(&temporary_path).status();
    assert!(status.expect("the mock GPU needs a C++20 compiler named c++").success());
    std::fs::rename(temporary_path, directory.join("libcuda.so")).unwrap();
    for name in ["nvrtc", "cublas"] {
        let link = directory.join(format!("{name}/lib{name}.so"));
        std::fs::create_dir_all(directory.join(name)).unwrap();
        if !link.is_symlink() {
            std::os::unix::fs::symlink("../libcuda.so", link).unwrap();
        }
    }
    directory
});

/// Runs the tests that match `filter` on the mock. Returns whether they passed, and their output.
fn run_on_mock(filter: &str, fault: &str, libraries: &[&str]) -> (bool, String) {
    let directories = libraries.iter().map(|name| LIBRARY_DIRECTORY.join(name));
    let output = Command::new(std::env::current_exe().unwrap())
        .args([filter, "--skip", "mock::", "--nocapture"])
        .env("LD_LIBRARY_PATH", std::env::join_paths(directories).unwrap())
        .envs([("COB_REQUIRE_CUDA", "1"), ("COB_MOCK_FAULT", fault)])
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.success(), format!("{log}{}", output.status))
}

const ALL_LIBRARIES: [&str; 3] = ["", "nvrtc", "cublas"];

#[test]
fn the_suite_passes_on_the_mock_gpu() {
    let (passed, log) = run_on_mock("", "", &ALL_LIBRARIES);
    assert!(passed && log.contains("mock GPU, case"), "{log}");
}

#[test]
fn agreement_detects_tf32() {
    let (passed, log) = run_on_mock("every_device_agrees", "tf32", &ALL_LIBRARIES);
    assert!(!passed && log.contains("disagrees: [KernelCheck { name: \"product\""), "{log}");
}

#[test]
fn open_error_names_the_missing_or_incompatible_component() {
    let assert_open_error = |fault, libraries: &[&str], expected| {
        let (passed, log) = run_on_mock("auto_selects_the_gpu", fault, libraries);
        assert!(passed && log.contains(expected), "{log}");
    };
    assert_open_error("no-gpu", &ALL_LIBRARIES, "CudaUnavailable(\"the NVIDIA driver sees no GPU");
    assert_open_error(
        "old-driver",
        &ALL_LIBRARIES,
        "CudaUnusable(\"cannot use the mock GPU: its driver is for CUDA 11",
    );
    assert_open_error(
        "new-nvrtc",
        &ALL_LIBRARIES,
        "NVRTC 14 is incompatible with a driver for CUDA 13. Install",
    );
    // Libraries that are installed system-wide cannot be removed from the search path.
    let system = Command::new("/sbin/ldconfig").arg("-p").output().map(|output| output.stdout);
    let system = String::from_utf8_lossy(system.as_deref().unwrap_or_default());
    if !system.contains("libnvrtc") && !system.contains("libcublas") {
        assert_open_error(
            "",
            &["", "cublas"],
            "CudaUnusable(\"cannot use the mock GPU: NVRTC was not found. Install",
        );
        assert_open_error(
            "",
            &["", "nvrtc"],
            "CudaUnusable(\"cannot use the mock GPU: cuBLAS was not found. Install",
        );
    }
}
