//! Views of matrices and lists of indices that operations take as arguments.

use crate::error::{Result, check_indices, check_multiple, require, require_eq};
use crate::matrix::{Boxes, Matrix};

/// An operand of a matrix product: a matrix or its transpose.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub(crate) matrix: &'a Matrix,
    pub(crate) is_transposed: bool,
}

impl Operand<'_> {
    pub(crate) fn shape(&self) -> (usize, usize) {
        let (rows, cols) = self.matrix.shape();
        if self.is_transposed { (cols, rows) } else { (rows, cols) }
    }
}

/// A view of some rows of a matrix. Rows may repeat.
#[derive(Clone, Copy, Debug)]
pub struct SelectedRows<'a> {
    pub(crate) matrix: &'a Matrix,
    pub(crate) rows: &'a [u32],
}

impl Matrix {
    /// Returns this matrix as an operand of a product.
    pub fn as_operand(&self) -> Operand<'_> {
        Operand { matrix: self, is_transposed: false }
    }

    /// Returns the transpose as an operand of a product, without copying.
    pub fn transposed(&self) -> Operand<'_> {
        Operand { matrix: self, is_transposed: true }
    }

    /// Returns a view of `rows`, in that order, without copying.
    pub fn select_rows<'a>(&'a self, rows: &'a [u32]) -> SelectedRows<'a> {
        SelectedRows { matrix: self, rows }
    }
}

/// One list of indices per row of a matrix, in compressed sparse row (CSR) form.
///
/// ```
/// let mut lists: cob_compute::IndexLists = [vec![4, 2], vec![]].into_iter().collect();
/// lists.push_row([7]);
/// assert_eq!([lists.row(0), lists.row(1), lists.row(2)], [&[4, 2][..], &[], &[7]]);
/// ```
#[derive(Clone, Debug)]
pub struct IndexLists {
    /// The offset of each list in `items`, followed by the length of `items`.
    pub(crate) starts: Vec<u32>,
    pub(crate) items: Vec<u32>,
}

impl IndexLists {
    /// Returns the list of `row`.
    ///
    /// # Panics
    ///
    /// Panics if `row` is out of bounds.
    pub fn row(&self, row: usize) -> &[u32] {
        &self.items[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    /// Appends a list.
    pub fn push_row(&mut self, indices: impl IntoIterator<Item = u32>) {
        self.items.extend(indices);
        self.starts.push(self.items.len() as u32);
    }

    /// Checks that this parameter, called `name`, lists valid columns for each row of `matrix`.
    pub(crate) fn check_columns(&self, name: &str, matrix: &Matrix) -> Result<()> {
        let list_count = self.starts.len() - 1;
        let row_count = matrix.rows;
        require!(list_count == row_count, "`{name}` has {list_count} lists for {row_count} rows");
        require!(self.items.len() <= u32::MAX as usize, "`{name}` has 2^32 or more indices");
        check_indices(name, &self.items, matrix.cols)
    }
}

impl Default for IndexLists {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<L: IntoIterator<Item = u32>> FromIterator<L> for IndexLists {
    fn from_iter<I: IntoIterator<Item = L>>(rows: I) -> Self {
        let mut lists = Self::default();
        rows.into_iter().for_each(|row| lists.push_row(row));
        lists
    }
}

/// The points whose distance to each box is computed: first the box's own candidates, then the
/// candidates that all boxes share.
#[derive(Clone, Copy, Debug)]
pub struct Candidates<'a> {
    /// The rows of the table that are the points, in order. `None` selects every row.
    pub rows: Option<&'a [u32]>,
    /// The point indices of each box's own candidates, concatenated. Each box has the same number.
    pub per_box: &'a [u32],
    /// The number of leading points that are candidates for every box.
    pub shared_count: usize,
}

impl Candidates<'_> {
    /// Makes each of `point_count` points a candidate for every box.
    pub fn all(point_count: usize) -> Self {
        Self { rows: None, per_box: &[], shared_count: point_count }
    }

    pub(crate) fn point_count(&self, table: &Matrix) -> usize {
        self.rows.map_or(table.rows, <[u32]>::len)
    }

    /// Validates the indices, and returns the number of candidates of each box.
    pub(crate) fn count_per_box(&self, boxes: &Boxes, points: &Matrix) -> Result<usize> {
        let box_count = boxes.centres.rows;
        let point_count = self.point_count(points);
        let shared_count = self.shared_count;
        require_eq!(points.cols, boxes.centres.cols);
        boxes.check_shape(boxes.shape())?;
        check_multiple("candidates.per_box.len()", self.per_box.len(), box_count)?;
        check_indices("candidates.rows", self.rows.unwrap_or_default(), points.rows)?;
        check_indices("candidates.per_box", self.per_box, point_count)?;
        require!(
            shared_count <= point_count,
            "`candidates.shared_count` is {shared_count}, but there are {point_count} points"
        );
        Ok(self.per_box.len() / box_count.max(1) + shared_count)
    }
}
