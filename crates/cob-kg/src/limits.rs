//! Upper bounds on the size of input and of batches. Input that exceeds a bound is rejected.

/// Bytes in a line of a file, and in the text of a query.
pub const LINE_BYTES: usize = 1 << 20;
/// Bytes in a text file, after decompression.
pub const FILE_BYTES: u64 = 8 << 30;
/// The ratio by which a gzipped file may expand, in addition to [`GZIP_ALLOWANCE`].
pub const GZIP_RATIO: u64 = 200;
/// Bytes that any gzipped file may expand to.
pub const GZIP_ALLOWANCE: u64 = 64 << 20;
/// Bytes in a pickle, after decompression.
pub const PICKLE_BYTES: u64 = 1 << 30;
/// Levels of a query's tree.
pub const QUERY_DEPTH: usize = 128;
/// Nodes of a query's tree.
pub const QUERY_NODES: usize = 10_000;
/// Parentheses and negations around any one atom of a clause.
pub const NESTING: usize = 2 * QUERY_DEPTH;
/// Branches of a query's disjunctive normal form.
pub const DNF_BRANCHES: usize = 1024;
/// Nodes of a query's disjunctive normal form, all branches together.
pub const DNF_NODES: usize = 100_000;
/// Consecutive bytes of Turtle without the end of a triple.
pub const STATEMENT_BYTES: usize = 16 << 20;
/// Levels of objects and arrays in JSON-LD.
pub const JSON_LD_DEPTH: usize = 128;
/// Bytes that an entity declared in RDF/XML expands to.
pub const XML_ENTITY_BYTES: usize = 1024;
/// Answer variables of a query.
pub const ANSWER_VARIABLES: usize = 100;
/// Atoms and comparisons of a query that is not a tree.
pub const JOIN_ATOMS: usize = 500;
/// Values in the answers to a query that is not a tree: its answers times its variables.
pub const JOIN_VALUES: usize = 10_000_000;
/// Bytes in the text of a query in SPARQL.
pub const SPARQL_BYTES: usize = 64 << 10;
/// Levels of braces and square brackets in SPARQL.
pub const SPARQL_GROUPS: usize = 32;
/// Levels of parentheses in SPARQL.
pub const SPARQL_PARENTHESES: usize = 5;
/// Groups and operators of a query in SPARQL.
pub const SPARQL_MARKS: usize = 500;
/// The maximum number of scores (queries times entities) to request from an engine in one batch.
/// A batch always has at least one query.
pub const MAX_SCORES_PER_BATCH: usize = 1 << 23;
