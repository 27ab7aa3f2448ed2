//! The paper's form: entities are decimal ids, and the decoder generates the list of answers.

mod constrained_decoder;
mod entity_tokenizer;
mod example;
mod seq2seq;

pub(crate) use entity_tokenizer::EntityTokenizer;
pub(crate) use example::TextExample;
pub(crate) use seq2seq::Seq2SeqModel;
