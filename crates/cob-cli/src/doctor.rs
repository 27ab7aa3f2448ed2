//! `cob doctor`.

use cob::DeviceChoice;
use cob::compute::{Device, Error, KernelCheck, SimdLevel, agreement};
use serde::Serialize;

use crate::args::CommonArgs;
use crate::error::{CliError, Result};
use crate::output::{Output, row};

#[derive(Serialize)]
struct Diagnostics {
    version: &'static str,
    vectors: &'static str,
    threads: usize,
    gpu: Option<String>,
    no_gpu_reason: Option<String>,
    libtorch: Option<String>,
    /// The device whose kernels were compared with the reference implementation.
    checked: String,
    checks: Vec<KernelCheck>,
}

pub fn run_command(common: &CommonArgs, output: &mut Output) -> Result<()> {
    let gpu = match Device::cuda() {
        Err(error) if common.device == DeviceChoice::Cuda => {
            return Err(cob::Error::from(error).into());
        }
        gpu => gpu,
    };
    let device = gpu.as_ref().ok().filter(|_| common.device != DeviceChoice::Cpu);
    let device = device.cloned().unwrap_or_else(Device::cpu);
    let diagnostics = Diagnostics {
        version: env!("CARGO_PKG_VERSION"),
        vectors: SimdLevel::select_best().name(),
        threads: rayon::current_num_threads(),
        gpu: gpu.as_ref().ok().map(Device::to_string),
        no_gpu_reason: gpu.as_ref().err().map(Error::to_string),
        libtorch: describe_libtorch(),
        checked: device.to_string(),
        checks: agreement(&device).map_err(cob::Error::from)?,
    };
    if common.json {
        output.write_json(&diagnostics)?;
    } else {
        print_diagnostics(&diagnostics, output)?;
    }
    match diagnostics.checks.iter().find(|check| !check.passed) {
        Some(check) => Err(CliError::Incomplete(format!(
            "{} on {device} disagrees with the reference implementation",
            check.name
        ))),
        None => Ok(()),
    }
}

fn describe_libtorch() -> Option<String> {
    #[cfg(feature = "lm")]
    {
        let runtime = cob::lm::get_runtime_info();
        let gpu = runtime
            .no_cuda_reason
            .map_or("with CUDA".into(), |reason| format!("on the CPU: {reason}"));
        Some(format!("{} in {}, {gpu}", runtime.version, runtime.library_directory))
    }
    #[cfg(not(feature = "lm"))]
    None
}

fn print_diagnostics(diagnostics: &Diagnostics, output: &mut Output) -> Result<()> {
    let gpu = diagnostics.gpu.as_ref().or(diagnostics.no_gpu_reason.as_ref());
    output.write_table(
        "<<",
        [
            row!["cob", diagnostics.version],
            row!["vector instructions", diagnostics.vectors],
            row!["threads", diagnostics.threads],
            row!["GPU", gpu.map_or("", String::as_str)],
            row!["libtorch", diagnostics.libtorch.as_deref().unwrap_or("not in this build")],
        ],
    )?;
    output.write_line("")?;
    output.write_line(format_args!(
        "Kernels on {}, and their difference from the reference implementation on the CPU",
        diagnostics.checked
    ))?;
    let format_row = |check: &KernelCheck| {
        row![check.name, format!("{:.1e}", check.error), if check.passed { "ok" } else { "FAILED" }]
    };
    output.write_table("<><", diagnostics.checks.iter().map(format_row))
}
