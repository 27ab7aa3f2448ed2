//! Selection of the columns that hold the head, the relation and the tail.

use super::ambiguity::check_roles;
use super::headings::{contains_ignoring_case, is_named};
use super::hints::format_columns_option;
use super::rows::{Row, Sample};
use crate::graph::unicode::normalize_nfc;
use crate::io::error::RowError;
use crate::io::options::ReadOptions;

pub(super) const ROLE_NAMES: [&str; 3] = ["head", "relation", "tail"];
const EDGE_COLUMNS_HINT: &str = "give --columns HEAD,TAIL, by name or number";
/// The most cells that an error message lists.
const MAX_LISTED_CELLS: usize = 20;

/// The zero-based column of each role.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    pub head: usize,
    /// `None` if `--relation` names the relation.
    pub relation: Option<usize>,
    pub tail: usize,
}

impl Columns {
    pub const DEFAULT: Self = Self { head: 0, relation: Some(1), tail: 2 };

    pub fn by_role(self) -> [Option<usize>; 3] {
        [Some(self.head), self.relation, Some(self.tail)]
    }

    pub fn contains(self, column: usize) -> bool {
        self.by_role().contains(&Some(column))
    }

    /// Selects the columns by the options, the header or their order. `first` is the header, or
    /// else the first row of `sample`.
    pub fn select_columns(
        sample: &Sample,
        header: Option<&Row>,
        first: &Row,
        options: &ReadOptions,
    ) -> Result<Self, RowError> {
        let columns = match (&options.columns, header) {
            (Some(selectors), _) => Self::from_selectors(selectors, header, first, options),
            (None, Some(header)) if !is_unknown_edge_header(header, options) => {
                Self::from_header(sample, header, options)
            }
            (None, _) => Self::from_order(sample, first, options),
        };
        columns.map_err(|cause| RowError::new(first.line, cause))
    }

    fn from_selectors(
        selectors: &[String; 3],
        header: Option<&Row>,
        first: &Row,
        options: &ReadOptions,
    ) -> Result<Self, String> {
        let [head, relation, tail] = selectors;
        let resolve = |selector| require_column("--columns", selector, header, first);
        let relation = match (relation.trim().is_empty(), &options.relation) {
            (true, Some(_)) => None,
            (false, None) => Some(resolve(relation)?),
            (true, None) => {
                return Err("--columns has no relation column; add one, or --relation NAME".into());
            }
            (false, Some(_)) => {
                return Err("with --relation, give two columns, as in --columns HEAD,TAIL".into());
            }
        };
        let columns = Self { head: resolve(head)?, relation, tail: resolve(tail)? };
        if columns.head == columns.tail
            || [columns.head, columns.tail].map(Some).contains(&relation)
        {
            return Err("--columns has the same column twice".into());
        }
        Ok(columns)
    }

    /// A known heading gives its column a role. If as many columns as roles remain, they are
    /// assigned in order. A data frame's unnamed index column gets no role.
    fn from_header(sample: &Sample, header: &Row, options: &ReadOptions) -> Result<Self, String> {
        let [head, relation, tail] = header.find_role_columns();
        let has_relation = options.relation.is_none();
        let relation = relation.filter(|_| has_relation);
        check_roles(sample, header, [head, relation, tail])?;
        let named: Vec<_> = (0..header.cells.len()).filter(|&c| is_named(header.cell(c))).collect();
        let is_exact = named.len() == options.cells_per_triple();
        let mut unassigned = named
            .iter()
            .copied()
            .filter(|&c| is_exact && ![head, relation, tail].contains(&Some(c)));
        let mut assign = |column: Option<usize>| {
            column.or_else(|| unassigned.next()).ok_or_else(|| match has_relation {
                true if named.len() == 2 => describe_two_columns(),
                true => format!(
                    "the header does not identify the columns; give {}, by name or number, or \
                     --relation NAME if no column holds relations",
                    format_columns_option(header, [head, relation, tail])
                ),
                false => format!("the header does not identify the columns; {EDGE_COLUMNS_HINT}"),
            })
        };
        Ok(Self {
            head: assign(head)?,
            relation: has_relation.then(|| assign(relation)).transpose()?,
            tail: assign(tail)?,
        })
    }

    fn from_order(sample: &Sample, first: &Row, options: &ReadOptions) -> Result<Self, String> {
        if options.relation.is_some() {
            // Further columns of numbers are weights or timestamps. The first row may be a header.
            let is_edge = |row: &Row| row.cells.iter().skip(2).all(|cell| is_numeric(cell));
            let data = sample.rows.get(1..).filter(|rows| !rows.is_empty()).unwrap_or(&sample.rows);
            return match data.iter().all(is_edge) {
                true => Ok(Self { head: 0, relation: None, tail: 1 }),
                false => Err(format!("the table has more than two columns; {EDGE_COLUMNS_HINT}")),
            };
        }
        let pair_count = sample.count_rows(|row| row.cells.len() == 2);
        if 2 * pair_count >= sample.rows.len() && sample.count_rows(|row| row.cells.len() > 2) == 0
        {
            return Err(describe_two_columns());
        }
        match first.find_role_columns() {
            [Some(head), _, Some(tail)] if options.header.is_none() => Err(format!(
                "this row names a head and a tail column but no relation column; if it is a \
                 triple, give --header no; if it is a header, give --relation NAME, or {}",
                format_columns_option(first, [Some(head), None, Some(tail)])
            )),
            _ => Ok(Self::DEFAULT),
        }
    }
}

/// Returns true if `header` says nothing about the columns of an edge list, so their order decides.
fn is_unknown_edge_header(header: &Row, options: &ReadOptions) -> bool {
    options.relation.is_some()
        && header.find_role_columns() == [None; 3]
        && is_named(header.cell(0))
}

fn describe_two_columns() -> String {
    "the table has two columns and no relation column; give --relation NAME".into()
}

/// Returns true for a number, a percentage, a date or a timestamp.
pub(super) fn is_numeric(cell: &str) -> bool {
    let unsigned = cell.trim_start_matches(['+', '-', '.']);
    unsigned.starts_with(|character: char| character.is_ascii_digit())
        && unsigned.bytes().all(|byte| byte.is_ascii_digit() || b"+-.,:/% eETZ".contains(&byte))
}

pub(super) fn is_boolean(cell: &str) -> bool {
    contains_ignoring_case(&["true", "false", "yes", "no"], cell)
}

/// Returns true if `selector` is a column's name, and not its number.
pub(super) fn is_column_name(selector: &str) -> bool {
    !selector.trim().is_empty() && selector.trim().parse::<usize>().is_err()
}

/// Returns the zero-based column of `selector`: a number from 1, or a name in `header`.
pub(super) fn resolve_column(selector: &str, header: Option<&Row>) -> Option<usize> {
    let lowercase = normalize_nfc(selector.trim().into()).to_lowercase();
    match lowercase.parse::<usize>() {
        Ok(number) => number.checked_sub(1),
        Err(_) => header?.cells.iter().position(|cell| cell.to_lowercase() == lowercase),
    }
}

/// As [`resolve_column`], with an error message that names `option` and lists the cells of `first`.
pub(super) fn require_column(
    option: &str,
    selector: &str,
    header: Option<&Row>,
    first: &Row,
) -> Result<usize, String> {
    resolve_column(selector, header).ok_or_else(|| {
        format!(
            "{option} has {selector:?}, which is neither a number from 1 nor the name of a column; \
             this row has {:?}",
            &first.cells[..first.cells.len().min(MAX_LISTED_CELLS)]
        )
    })
}
