use std::path::Path;

use cob_compute::{Device, Dtype, TensorReader, TensorWriter};

fn create_writer() -> TensorWriter<'static> {
    let mut writer = TensorWriter::default();
    writer.add_tensor("keys", Dtype::U64, &[2], &[u64::MAX, 5]);
    writer.add_tensor("weights", Dtype::F32, &[1, 3], &[0.5_f32, -1.0, 2.0]);
    writer.add_tensor::<u64>("empty", Dtype::U64, &[0], &[]);
    writer.add_integers("ids", &[3, 1]);
    writer
}

#[test]
fn tensors_round_trip_through_a_file_and_through_memory() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("tensors");
    create_writer().write_file(&path, "header", &[1, 2]).unwrap();
    let (file_reader, header) = TensorReader::open_with_header::<[u8; 2]>(&path, "header").unwrap();
    assert_eq!(header, [1, 2]);
    let bytes = create_writer().to_bytes().unwrap();
    for mut reader in [file_reader, TensorReader::from_bytes(&path, &bytes).unwrap()] {
        assert_eq!(reader.list_tensors().len(), 4);
        assert_eq!(reader.read_values::<u64>("keys", Dtype::U64).unwrap(), [u64::MAX, 5]);
        assert_eq!(reader.read_values::<u64>("empty", Dtype::U64).unwrap(), [0; 0]);
        assert_eq!(reader.read_integers("ids").unwrap(), [3, 1]);
        let weights = reader.read_matrix("weights", (1, 3), &Device::cpu()).unwrap();
        assert_eq!(*weights.values().unwrap(), [0.5, -1.0, 2.0]);
    }
}

#[test]
fn truncated_or_extended_data_is_reported_as_damaged() {
    let mut bytes = create_writer().to_bytes().unwrap();
    let valid_length = bytes.len();
    bytes.push(0);
    for length in (0..=bytes.len()).filter(|&length| length != valid_length) {
        let error = TensorReader::from_bytes(Path::new("model"), &bytes[..length]).unwrap_err();
        assert!(error.to_string().starts_with("cannot read model: the file is damaged"), "{error}");
    }
}

#[test]
fn mismatch_errors_name_the_tensor_and_both_shapes() {
    let bytes = create_writer().to_bytes().unwrap();
    let mut reader = TensorReader::from_bytes(Path::new("model"), &bytes).unwrap();
    let errors = [
        (
            reader.read_matrix("weights", (3, 1), &Device::cpu()).err(),
            "is F32 [1, 3], but must be F32 [3, 1]",
        ),
        (reader.read_integers("keys").err(), "`keys` is U64 [2], but must be U32 [2, 1]"),
        (reader.read_values::<u64>("weights", Dtype::F32).err(), "12 bytes of `weights`"),
        (reader.get_shape("absent").err(), "`absent` is missing"),
    ];
    for (error, expected) in errors {
        let message = error.unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
