//! A failed allocation in libtorch is an error that does not count as bad input.

use std::fs;
use std::io::Write;
use std::process::Command;

use cob_lm::{BaseModel, LmDevice, LmError};
use serde_json::json;

use crate::fixture::TINY_T5;

/// The limit on the data segment of the child process, in KiB.
const DATA_LIMIT_KIB: u64 = 4 << 20;

#[test]
fn failed_allocations_are_errors() {
    let script =
        format!(r#"ulimit -d {DATA_LIMIT_KIB} && exec "$0" --ignored allocate_past_the_limit"#);
    let mut command = Command::new("sh");
    command.args(["-c", &script]).arg(std::env::current_exe().unwrap());
    let output = command.env("COB_TEST_LIMITED", "1").env("OMP_NUM_THREADS", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

#[test]
#[ignore = "failed_allocations_are_errors runs it as a child process with a memory limit"]
fn allocate_past_the_limit() {
    if std::env::var_os("COB_TEST_LIMITED").is_none() {
        return;
    }
    let assert_out_of_memory = |error: Option<LmError>| {
        assert!(matches!(error, Some(LmError::OutOfMemory(_))), "{error:?}");
        assert!(!error.unwrap().is_bad_input());
    };
    let t5 = BaseModel::fetch(TINY_T5).unwrap().load_t5(LmDevice::Cpu).unwrap();
    // The position bias of this sequence needs 120 GB.
    let long = [vec![5; 100_000]];
    let short = [vec![5, 1]];
    assert_out_of_memory(t5.compute_logits(&long, &short).err());
    assert_out_of_memory(t5.compute_logits(&short, &long).err());
    assert_out_of_memory(t5.generate_tokens(&long, &[5], 1, |_, _| None).err());
    assert_eq!(t5.compute_logits(&short, &short).unwrap().nrows(), 2);

    let directory = crate::checkpoints::write_sharded_model();
    let size = 2 * 1024 * DATA_LIMIT_KIB;
    let tensor = json!({"dtype": "U8", "shape": [size], "data_offsets": [0, size]});
    let header = json!({"shared.weight": tensor}).to_string();
    let mut sparse_file = fs::File::create(directory.path().join("model.safetensors")).unwrap();
    sparse_file.write_all(&(header.len() as u64).to_le_bytes()).unwrap();
    sparse_file.write_all(header.as_bytes()).unwrap();
    sparse_file.set_len(8 + header.len() as u64 + size).unwrap();
    assert_out_of_memory(BaseModel::fetch(directory.path().to_str().unwrap()).err());
}
