//! `cob completions`.

use clap_complete::Shell;

use crate::error::Result;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to generate the script for
    shell: Shell,
}

pub fn run_command(args: &Args, mut command: clap::Command, output: &mut Output) -> Result<()> {
    // The script is buffered, because the generator panics on a write error such as a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "cob", &mut script);
    output.write_bytes(&script)
}
