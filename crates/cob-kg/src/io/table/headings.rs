//! Recognition of column names in a header row.

use super::rows::Row;

/// Accepted names of the head, relation and tail columns. An earlier name has priority. The head's
/// and the tail's names at one index are used together.
pub(super) const ROLE_HEADINGS: [&[&str]; 3] = [
    &[
        "head", "subject", "source", "src", "from", "fromnode", "entity1", "node1", "start",
        "subj", "sub", "s",
    ],
    &[
        "relation",
        "predicate",
        "relationship",
        "rel",
        "property",
        "edge",
        "metaedge",
        "type",
        "label",
        "interaction",
        "pred",
        "prop",
        "p",
    ],
    &[
        "tail", "object", "target", "dst", "to", "tonode", "entity2", "node2", "end", "obj", "obj",
        "o",
    ],
];

/// Neo4j's field types that give a column a role, as in `isbn:ID`.
const FIELD_ROLES: [&str; 5] = ["ID", "START_ID", "END_ID", "TYPE", "LABEL"];

/// A header cell without its markup.
pub(crate) struct Heading<'a> {
    pub name: &'a str,
    /// Whether a graph database reserves the name, as in `:TYPE`, `_start` or `~from`. Such a
    /// column has priority over a property with the same name.
    pub is_reserved: bool,
    /// The namespace of the column's ids: `Book` in `:END_ID(Book)`.
    pub id_space: Option<&'a str>,
}

impl<'a> Heading<'a> {
    pub fn parse(cell: &'a str) -> Self {
        let without_options = cell.split_once('{').map_or(cell, |(field, _)| field);
        let (field, id_space) = match without_options.split_once('(') {
            Some((field, rest)) => (field, rest.split_once(')').map(|(space, _)| space.trim())),
            None => (without_options, None),
        };
        let (property, field_type) = field.rsplit_once(':').unwrap_or((field, ""));
        let is_role = |role: &&str| {
            field_type == *role || property.is_empty() && field_type.eq_ignore_ascii_case(role)
        };
        if FIELD_ROLES.iter().any(is_role) {
            let id_space = id_space.filter(|space| !space.is_empty());
            return Self { name: field_type, is_reserved: true, id_space };
        }
        let name = if field_type.eq_ignore_ascii_case("string") { property } else { cell };
        Self {
            name: name.trim_start_matches(['#', '?', ':', '_', '~', ' ']),
            is_reserved: name.starts_with(['_', '~']),
            id_space: None,
        }
    }

    /// Returns true if the name is `word` followed by one of `suffixes`, in any case.
    fn has_name(&self, word: &str, suffixes: &[&str]) -> bool {
        self.name.split_at_checked(word.len()).is_some_and(|(prefix, suffix)| {
            let suffix = suffix.trim_start_matches(['_', ' ', '-']);
            prefix.eq_ignore_ascii_case(word) && contains_ignoring_case(suffixes, suffix)
        })
    }
}

impl Row<'_> {
    /// Finds the column named by the earliest of `words`, as in `Head`, `#head` or `head_id`,
    /// among the headings that `is_eligible` accepts.
    pub fn find_column(
        &self,
        words: &[&str],
        is_eligible: impl Fn(&Heading) -> bool,
    ) -> Option<usize> {
        let headings: Vec<_> = self.cells.iter().map(|cell| Heading::parse(cell)).collect();
        let find_word = |word, suffixes: &[&str]| {
            headings
                .iter()
                .position(|heading| is_eligible(heading) && heading.has_name(word, suffixes))
        };
        words.iter().find_map(|word| {
            find_word(word, &["", "id", "name", "entity"]).or_else(|| find_word(word, &["type"]))
        })
    }

    /// As [`find_column`](Self::find_column), with priority for reserved headings.
    pub fn find_role_column(&self, words: &[&str]) -> Option<usize> {
        self.find_column(words, |heading| heading.is_reserved)
            .or_else(|| self.find_column(words, |_| true))
    }

    /// Finds the columns that this row names as the head, the relation and the tail.
    pub fn find_role_columns(&self) -> [Option<usize>; 3] {
        let [head, relation, tail] = ROLE_HEADINGS.map(|words| self.find_role_column(words));
        // `source` can also mean provenance, so the counterpart of the tail's name has priority.
        let find_counterpart = || {
            let [head_words, _, tail_words] = ROLE_HEADINGS;
            let index =
                tail_words.iter().position(|word| self.find_role_column(&[word]) == tail)?;
            self.find_role_column(&[head_words[index]])
        };
        let is_source =
            head.is_some() && tail.is_some() && head == self.find_role_column(&["source"]);
        [is_source.then(find_counterpart).flatten().or(head), relation, tail]
    }
}

/// Returns false for the heading of a data frame's index column.
pub(super) fn is_named(heading: &str) -> bool {
    !heading.is_empty() && !heading.starts_with("Unnamed: ")
}

/// Returns the entity key of `id` in `id_space`.
pub(crate) fn qualify_id(id_space: &str, id: &str) -> String {
    format!("{id_space}:{id}")
}

/// Splits a name in snake case, camel case or plain words into lowercase words.
pub(super) fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for character in name.chars() {
        if !character.is_alphabetic() || follows_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        if character.is_alphabetic() {
            spaced.extend(character.to_lowercase());
        }
        follows_lowercase = character.is_lowercase();
    }
    spaced.split_whitespace().map(Into::into).collect()
}

/// Returns true if one of the words of `name` is in the lowercase list `words`.
pub(super) fn has_any_word(name: &str, words: &[&str]) -> bool {
    split_words(name).iter().any(|word| words.contains(&word.as_str()))
}

#[inline]
pub(super) fn contains_ignoring_case(words: &[&str], text: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}
