//! The file format of a guide: the bytes `cobguide`, a 4-byte format version, the 8-byte XXH3
//! checksum of the payload, and then the payload, in the safetensors format. All numbers are
//! little-endian.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use cob_compute::{Dtype, HostLayer, HostMlp, TensorFileError, TensorReader, TensorWriter};
use xxhash_rust::xxh3::xxh3_64;

use super::costs::{CostNetwork, OUTPUT_COUNT};
use super::keys::KeySet;
use super::scorer::{Alphabet, DIMENSIONS};
use super::{Embedding, Guide, GuideKind};
use crate::error::{Error, Result};
use crate::strategy::Strategy;

const MAGIC: &[u8; 8] = b"cobguide";
const FORMAT_VERSION: u32 = 1;
const HEADER_BYTES: u64 = 20;
/// A bound on what is read from a file. It is far above the size of any guide.
const MAX_PAYLOAD_BYTES: u64 = 1 << 30;

impl Guide {
    /// Saves the guide atomically: if writing fails, an existing file at `path` is unchanged.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Write`] on an I/O error.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = || -> io::Result<()> {
            let payload = encode_payload(&self.0)?;
            let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
            // `File::create_new` applies the default permissions, unlike `tempfile`'s own files.
            let mut file = tempfile::Builder::new()
                .make_in(directory.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
            let checksum = xxh3_64(&payload).to_le_bytes();
            file.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &checksum].concat())?;
            file.write_all(&payload)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        write().map_err(|cause| Error::Write { path: path.into(), cause })
    }

    /// Reads a guide, and verifies its checksum.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Guide`] if the file cannot be read, is not a guide, has an unsupported
    /// format version or is damaged.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let create_error = |cause| Error::Guide { path: path.into(), cause };
        let payload = read_payload(path).map_err(|cause| create_error(cause.to_string()))?;
        decode_payload(path, &payload).map(Self).map_err(|error| match error {
            TensorFileError::Read { cause, .. } => create_error(cause),
            error => create_error(error.to_string()),
        })
    }

    /// Returns true if the file starts with a guide's magic bytes, even if it is damaged or has an
    /// unsupported format version.
    pub fn is_guide_file(path: impl AsRef<Path>) -> bool {
        let mut magic = [0; MAGIC.len()];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *MAGIC
    }
}

fn encode_payload(kind: &GuideKind) -> io::Result<Vec<u8>> {
    let list_keys = |keys: &KeySet| Vec::from_iter(keys.iter().copied());
    let lists;
    let mut writer = TensorWriter::default();
    match kind {
        GuideKind::CostModel(CostNetwork { features, network }) => {
            lists = vec![("features", list_keys(features))];
            add_mlp(&mut writer, "costs", network);
        }
        GuideKind::ClauseScorer(Embedding { alphabet, network, strategy }, scorer) => {
            lists = vec![
                ("predicates", list_keys(&alphabet.predicates)),
                ("arities", alphabet.arities.clone()),
                ("constants", list_keys(&alphabet.constants)),
                ("new", vec![u64::from(*strategy == Strategy::New)]),
            ];
            add_mlp(&mut writer, "embedding", network);
            add_mlp(&mut writer, "scorer", scorer);
        }
    }
    for (name, list) in &lists {
        writer.add_tensor(*name, Dtype::U64, &[list.len()], list);
    }
    writer.to_bytes()
}

fn add_mlp<'a>(writer: &mut TensorWriter<'a>, name: &str, mlp: &'a HostMlp) {
    for (index, HostLayer { weights, bias }) in mlp.layers.iter().enumerate() {
        let shape = [weights.len() / bias.len(), bias.len()];
        writer.add_tensor(format!("{name}.{index}.weights"), Dtype::F32, &shape, weights);
        writer.add_tensor(format!("{name}.{index}.bias"), Dtype::F32, &[bias.len()], bias);
    }
}

/// Validates the header of the file at `path`, and returns its payload.
fn read_payload(path: &Path) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut file = File::open(path)?;
    let mut header = Vec::new();
    Read::by_ref(&mut file).take(HEADER_BYTES).read_to_end(&mut header)?;
    let fields = header.strip_prefix(MAGIC).ok_or("this is not a guide")?;
    let (version, checksum) = fields.split_first_chunk().ok_or("the guide is truncated")?;
    let version = u32::from_le_bytes(*version);
    if version != FORMAT_VERSION {
        let cause = format!(
            "the guide has format {version}, and this version of cob reads format {FORMAT_VERSION}"
        );
        return Err(cause.into());
    }
    let mut payload = Vec::with_capacity(file.metadata()?.len().min(MAX_PAYLOAD_BYTES) as usize);
    file.take(MAX_PAYLOAD_BYTES).read_to_end(&mut payload)?;
    if checksum != xxh3_64(&payload).to_le_bytes() {
        return Err("the guide is damaged or truncated: its checksum does not match".into());
    }
    Ok(payload)
}

fn decode_payload(path: &Path, payload: &[u8]) -> Result<GuideKind, TensorFileError> {
    let reader = &mut TensorReader::from_bytes(path, payload)?;
    if reader.get_info("features").is_ok() {
        let features = read_keys(reader, "features")?;
        let network = read_mlp(reader, "costs", features.len(), OUTPUT_COUNT)?;
        return Ok(GuideKind::CostModel(CostNetwork { features, network }));
    }
    let alphabet = Alphabet {
        predicates: read_keys(reader, "predicates")?,
        arities: reader.read_values("arities", Dtype::U64)?,
        constants: read_keys(reader, "constants")?,
    };
    let is_new = read_keys(reader, "new")?.contains(&1);
    let strategy = if is_new { Strategy::New } else { Strategy::Previous };
    let network = read_mlp(reader, "embedding", alphabet.input_count(), DIMENSIONS)?;
    let scorer = read_mlp(reader, "scorer", 3 * DIMENSIONS, 1)?;
    Ok(GuideKind::ClauseScorer(Embedding { alphabet, network, strategy }, scorer))
}

fn read_keys(reader: &mut TensorReader, name: &str) -> Result<KeySet, TensorFileError> {
    reader.read_values::<u64>(name, Dtype::U64).map(KeySet::from_iter)
}

/// Reads every layer of the MLP `name`, and checks that their shapes are consistent.
fn read_mlp(
    reader: &mut TensorReader,
    name: &str,
    input_count: usize,
    output_count: usize,
) -> Result<HostMlp, TensorFileError> {
    let mut layers = Vec::new();
    let mut width = input_count;
    while layers.is_empty() || reader.get_info(&format!("{name}.{}.bias", layers.len())).is_ok() {
        let prefix = format!("{name}.{}", layers.len());
        let weights = reader.read_values(&format!("{prefix}.weights"), Dtype::F32)?;
        let bias = reader.read_values(&format!("{prefix}.bias"), Dtype::F32)?;
        if bias.is_empty() || weights.len() != width * bias.len() {
            return Err(reader.invalid_file_error(format!(
                "the layer `{prefix}` has {} weights for {width} inputs and {} outputs",
                weights.len(),
                bias.len()
            )));
        }
        width = bias.len();
        layers.push(HostLayer { weights, bias });
    }
    if width != output_count {
        return Err(reader.invalid_file_error(format!(
            "`{name}` has {width} outputs, but needs {output_count}"
        )));
    }
    Ok(HostMlp { layers })
}
