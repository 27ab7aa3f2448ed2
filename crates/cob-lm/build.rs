//! Records which libtorch is linked, and lets this crate's tests find it when they run.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let directory = std::env::var("DEP_TCH_LIBTORCH_LIB").unwrap_or_default();
    // Windows has no rpath, and finds DLLs through `PATH`.
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    }
    println!("cargo::rustc-env=COB_LIBTORCH_DIRECTORY={directory}");
    let version = read_version(Path::new(&directory)).unwrap_or_else(|| "unknown".to_owned());
    println!("cargo::rustc-env=COB_LIBTORCH_VERSION={version}");
}

/// Reads libtorch's version from the headers next to the library `directory`.
fn read_version(directory: &Path) -> Option<String> {
    let header =
        std::fs::read_to_string(directory.join("../include/torch/headeronly/version.h")).ok()?;
    let get_component = |name: &str| {
        let definition = format!("#define TORCH_VERSION_{name} ");
        header.lines().find_map(|line| line.strip_prefix(&definition))
    };
    Some([get_component("MAJOR")?, get_component("MINOR")?, get_component("PATCH")?].join("."))
}
