//! Compiling the kernels with NVRTC.

use std::ffi::CString;

use cudarc::nvrtc::result::{self as nvrtc, NvrtcError};
use cudarc::nvrtc::sys;

/// The thread count of every block.
pub(crate) const THREADS: usize = 256;
pub(crate) const WARP: usize = 32;
pub(crate) const WARPS: usize = THREADS / WARP;
/// The number of boxes, and of points, that one block of a distance kernel processes.
pub(crate) const SMALL_TILE: usize = 32;
pub(crate) const LARGE_TILE: usize = 64;

const SOURCE: &str = concat!(
    include_str!("kernels/common.cu"),
    include_str!("kernels/rows.cu"),
    include_str!("kernels/boxes.cu"),
    include_str!("kernels/distance.cu"),
    include_str!("kernels/distance_gradient.cu"),
    include_str!("kernels/training.cu"),
    include_str!("kernels/complex.cu"),
    include_str!("kernels/rank.cu"),
);

pub(super) struct CompiledKernels {
    pub(super) image: Vec<u8>,
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests read the assembler's report"))]
    log: String,
}

/// Returns NVRTC's major version, or `None` if NVRTC cannot be loaded.
pub(super) fn get_nvrtc_version() -> Option<i32> {
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: loading NVIDIA's library has no preconditions, and the call writes two integers.
    let is_loaded = unsafe {
        sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok()
    };
    is_loaded.then_some(major)
}

/// Compiles the kernels to machine code for an `architecture` such as 90. Unlike PTX, machine code
/// loads on a driver whose minor version is older than NVRTC's.
pub(super) fn compile_kernels(
    architecture: i32,
    extra_options: &[&str],
) -> Result<CompiledKernels, String> {
    let mut options = vec![
        format!("--gpu-architecture=sm_{architecture}"),
        "--std=c++17".into(),
        format!("-DTHREADS={THREADS}"),
        format!("-DSMALL_TILE={SMALL_TILE}"),
        format!("-DLARGE_TILE={LARGE_TILE}"),
    ];
    options.extend(extra_options.iter().map(|&option| option.into()));
    let source = CString::new(SOURCE).map_err(|error| error.to_string())?;
    let program =
        nvrtc::create_program(&source, Some(c"kernels.cu")).map_err(|error| error.to_string())?;
    // SAFETY: the program and its source live until it is destroyed here, after its last use.
    let (image, log) = unsafe {
        let image = nvrtc::compile_program(program, &options).and_then(|()| read_cubin(program));
        let log = nvrtc::get_program_log(program).unwrap_or_default();
        (nvrtc::destroy_program(program).and(image), log)
    };
    let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
    let log = log.trim_end_matches(['\0', '\n']).to_owned();
    match image {
        Ok(image) => Ok(CompiledKernels { image, log }),
        Err(NvrtcError(sys::nvrtcResult::NVRTC_ERROR_INVALID_OPTION)) => Err(format!(
            "this version of NVRTC cannot compile for sm_{architecture}; install one that can ({log})"
        )),
        Err(NvrtcError(code)) => Err(format!("NVRTC failed with {code:?}: {log}")),
    }
}

/// # Safety
///
/// `program` must be alive and compiled.
unsafe fn read_cubin(program: sys::nvrtcProgram) -> Result<Vec<u8>, NvrtcError> {
    let mut size = 0;
    // SAFETY: the caller guarantees `program`, and `image` has the size that NVRTC reports.
    unsafe {
        sys::nvrtcGetCUBINSize(program, &mut size).result()?;
        let mut image = vec![0_u8; size];
        sys::nvrtcGetCUBIN(program, image.as_mut_ptr().cast()).result()?;
        Ok(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_nvrtc() -> bool {
        let required = std::env::var_os("COB_REQUIRE_NVRTC").is_some_and(|value| value == "1");
        assert!(
            get_nvrtc_version().is_some() || !required,
            "COB_REQUIRE_NVRTC is set, but NVRTC is absent"
        );
        get_nvrtc_version().is_some()
    }

    #[test]
    fn every_kernel_compiles_without_warnings_or_spills() {
        if !has_nvrtc() {
            return;
        }
        // A cached compilation has no report, and older NVRTC versions reject `--no-cache`.
        let options = &["--ptxas-options=-v", "--no-cache"]
            [..1 + usize::from(get_nvrtc_version() >= Some(13))];
        for architecture in [75, 80, 90] {
            let CompiledKernels { image, log } = compile_kernels(architecture, options).unwrap();
            println!("{log}");
            assert!(image.starts_with(b"\x7fELF") && !log.contains("warning"));
            let no_spills = " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
            assert_eq!(log.matches(no_spills).count(), SOURCE.matches("\nKERNEL ").count());
        }
    }

    #[test]
    fn unknown_architecture_error_names_the_architecture() {
        if has_nvrtc() {
            assert!(compile_kernels(11, &[]).err().unwrap().contains("cannot compile for sm_11"));
        }
    }
}
