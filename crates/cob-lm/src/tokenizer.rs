//! T5's tokenizer.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokenizers::EncodeOptions;

use crate::error::{LmError, Result};
use crate::files::{read_text, write_text};
use crate::t5::T5Config;

/// The tokenizer of a base model.
///
/// ```
/// # let name = "../../fixtures/tiny-t5";
/// let base = cob_lm::BaseModel::fetch(name)?;
/// let tokens = base.tokenizer().encode("find A")?;
/// // T5's end-of-sequence token is 1.
/// assert_eq!(tokens.last(), Some(&1));
/// # Ok::<(), cob_lm::LmError>(())
/// ```
#[derive(Clone)]
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    path: PathBuf,
    /// The original content of the file, which is saved with a fine-tuned model.
    json: String,
    pub(crate) eos_token: u32,
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tokenizer").field("path", &self.path).finish_non_exhaustive()
    }
}

impl Tokenizer {
    pub(crate) fn read_file(path: &Path, config: &T5Config) -> Result<Self> {
        let json = read_text(path)?;
        let inner =
            parse_tokenizer(&json).map_err(|error| LmError::from_file_error(path, error))?;
        let count = inner.get_vocab_size(false);
        let limit = config.vocab_size;
        if count as i64 > limit {
            let reason = format!("the tokenizer has {count} tokens, but vocab_size is {limit}");
            return Err(LmError::from_file_error(path, reason));
        }
        Ok(Self { inner, path: path.into(), json, eos_token: config.eos_token_id })
    }

    pub(crate) fn write_file(&self, path: &Path) -> Result<()> {
        write_text(path, &self.json)
    }

    /// Returns the tokens of `text`, followed by the end-of-sequence token. As in Hugging Face
    /// transformers, the text of a special token, such as `</s>`, becomes that token.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::File`] if the tokenizer cannot encode `text`.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = self.encode_fragment(text)?;
        tokens.push(self.eos_token);
        Ok(tokens)
    }

    /// Returns the tokens of `text` without the end-of-sequence token.
    pub(crate) fn encode_fragment(&self, text: &str) -> Result<Vec<u32>> {
        let encodings = self.inner.encode(text, &EncodeOptions::no_specials()).wait();
        let encodings = encodings.map_err(|error| LmError::from_file_error(&self.path, error))?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }
}

/// Parses a `tokenizer.json` with the settings that transformers applies to every T5 tokenizer: no
/// padding, no truncation, and a split at white space before the Metaspace step.
fn parse_tokenizer(text: &str) -> tokenizers::Result<tokenizers::Tokenizer> {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_str(text)?;
    fields.insert("padding".into(), Value::Null);
    fields.insert("truncation".into(), Value::Null);
    // Format 2.0 has no Metaspace pre-tokenizer; its `piece_normalizer` does that step.
    if !fields.get("version").is_some_and(|version| version == "2.0") {
        let steps = json!([
            {"type": "WhitespaceSplit"},
            {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        ]);
        fields.insert("pre_tokenizer".into(), json!({"type": "Sequence", "pretokenizers": steps}));
    }
    tokenizers::from_str(&Value::Object(fields).to_string())
}
