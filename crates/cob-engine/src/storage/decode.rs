//! A fast decoder for the graph's file, whose memory is bounded by the file's length.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use cob_kg::{Dataset, EntityId, RelationId, Triple};
use serde::Deserialize;

/// The maximum number of bytes that decoding may allocate.
const MAX_DECODED_BYTES: usize = 1 << 36;
pub(super) const ENCODING: Configuration<LittleEndian, Varint, Limit<MAX_DECODED_BYTES>> =
    bincode::config::standard().with_limit();

type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

/// Decodes the fields of a data set's serde form in order, and then any aliases, hashes of removed
/// triples and RDF metadata.
pub(super) fn decode_dataset(bytes: &mut &[u8]) -> Decoded<Dataset> {
    let vocabulary = decode_value(bytes)?;
    let splits = [decode_triples(bytes)?, decode_triples(bytes)?, decode_triples(bytes)?];
    let mut dataset =
        Dataset::from_fields(vocabulary, splits, decode_value(bytes)?, decode_value(bytes)?)?;
    if !bytes.is_empty() {
        dataset.set_aliases(decode_value(bytes)?);
        dataset.set_removed_triple_hashes(decode_value(bytes)?);
    }
    if !bytes.is_empty() {
        dataset.set_rdf_metadata(decode_value(bytes)?)?;
    }
    Ok(dataset)
}

/// Decodes a value from the front of `bytes`. bincode allocates a string before it reads it, so a
/// short input gets a low limit. No valid value allocates more than eight times its encoded size.
fn decode_value<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Decoded<T> {
    const SHORT_INPUT_LIMIT: usize = 1 << 28;
    let (value, length) = match bytes.len() <= SHORT_INPUT_LIMIT / 8 {
        true => bincode::serde::borrow_decode_from_slice(
            bytes,
            ENCODING.with_limit::<SHORT_INPUT_LIMIT>(),
        )?,
        false => bincode::serde::borrow_decode_from_slice(bytes, ENCODING)?,
    };
    *bytes = &bytes[length..];
    Ok(value)
}

/// Decodes a list of triples. They are most of a large file, and slow to decode through serde.
fn decode_triples(bytes: &mut &[u8]) -> Decoded<Vec<Triple>> {
    let count: usize = decode_value(bytes)?;
    let mut rest = *bytes;
    let mut decode_id = || {
        let value;
        (value, rest) = match *rest {
            [small @ ..=250, ref rest @ ..] => (small.into(), rest),
            [252, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            [251, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
            _ => return Err("a triple is malformed"),
        };
        Ok(value)
    };
    let mut triples = Vec::with_capacity(count.min(bytes.len() / 3));
    for _ in 0..count {
        let [relation, head, tail] = [decode_id()?, decode_id()?, decode_id()?];
        triples.push(Triple {
            relation: RelationId(relation),
            head: EntityId(head),
            tail: EntityId(tail),
        });
    }
    *bytes = rest;
    Ok(triples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triples_decode_as_bincode_encodes_them() {
        let triple =
            |id| Triple { relation: RelationId(id), head: EntityId(7), tail: EntityId(id) };
        let list = [0, 250, 251, 65_535, 65_536, u32::MAX].map(triple).to_vec();
        let bytes = bincode::serde::encode_to_vec(&list, ENCODING).unwrap();
        assert_eq!(decode_triples(&mut &bytes[..]).unwrap(), list);
        assert!(decode_triples(&mut &bytes[..bytes.len() - 1]).is_err());
    }

    #[test]
    fn string_length_of_sixty_gigabytes_is_rejected() {
        // No keys and no relations, and then one display name.
        let bytes = [0, 0, 0, 1, 253, 0, 0, 0, 0, 15, 0, 0, 0];
        assert_eq!(decode_dataset(&mut &bytes[..]).unwrap_err().to_string(), "LimitExceeded");
    }
}
