//! Adds libtorch's directory to the binary's run-time library search path.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Windows has no rpath, and finds DLLs through `PATH`.
    if std::env::var_os("CARGO_CFG_UNIX").is_some()
        && let Ok(directory) = std::env::var("DEP_TCH_LIBTORCH_LIB")
    {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    }
}
