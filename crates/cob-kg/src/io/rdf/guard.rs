//! Limits on JSON-LD and RDF/XML that the parsers do not enforce themselves.

use foldhash::HashMap;
use oxrdfio::RdfFormat;

use crate::limits;

/// The byte offset and the cause of a violated limit.
type Violation = (usize, String);

/// Checks the text of a document, block by block, before the parser receives it.
pub(super) enum Guard {
    /// The JSON-LD parser buffers each level of nesting again, and recurses into contexts.
    JsonDepth {
        depth: usize,
        in_string: bool,
        is_escaped: bool,
    },
    /// XML entities that refer to each other expand exponentially. These are the lengths by name.
    XmlEntities(HashMap<String, usize>),
    Unlimited,
}

impl Guard {
    pub fn new(format: RdfFormat) -> Self {
        match format {
            RdfFormat::JsonLd { .. } => {
                Self::JsonDepth { depth: 0, in_string: false, is_escaped: false }
            }
            RdfFormat::RdfXml => Self::XmlEntities(HashMap::default()),
            _ => Self::Unlimited,
        }
    }

    pub fn check_text(&mut self, text: &str) -> Result<(), Violation> {
        match self {
            Self::JsonDepth { depth, in_string, is_escaped } => {
                for (offset, byte) in text.bytes().enumerate() {
                    match byte {
                        _ if *is_escaped => *is_escaped = false,
                        b'\\' => *is_escaped = true,
                        b'"' => *in_string = !*in_string,
                        b'{' | b'[' if !*in_string => *depth += 1,
                        b'}' | b']' if !*in_string => *depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    if *depth > limits::JSON_LD_DEPTH {
                        let limit = limits::JSON_LD_DEPTH;
                        return Err((offset, format!("the JSON has more than {limit} levels")));
                    }
                }
                Ok(())
            }
            Self::XmlEntities(lengths) => check_entities(text, lengths),
            Self::Unlimited => Ok(()),
        }
    }
}

fn check_entities(text: &str, lengths: &mut HashMap<String, usize>) -> Result<(), Violation> {
    for (offset, keyword) in text.match_indices("<!ENTITY") {
        let declaration = text[offset + keyword.len()..].split('<').next().unwrap_or_default();
        let mut parts = declaration.split('"');
        let name = parts.next().unwrap_or_default().trim().trim_start_matches('%').trim_start();
        let is_cut = offset + keyword.len() + declaration.len() == text.len();
        let value = parts.next().unwrap_or_default();
        let references = value.split('&').filter_map(|rest| lengths.get(rest.split_once(';')?.0));
        let length = value.len() + references.sum::<usize>();
        if length > limits::XML_ENTITY_BYTES || is_cut && parts.next().is_none() {
            let limit = limits::XML_ENTITY_BYTES;
            let cause = format!("the XML entity {name:.60} does not end within {limit} bytes");
            return Err((offset, cause));
        }
        let known_length = lengths.entry(name.into()).or_default();
        *known_length = length.max(*known_length);
    }
    Ok(())
}
