//! A single box and its distances to points.

use ndarray::{Array1, ArrayView1, Zip};

use crate::error::{BoxError, Result, check_size};

/// An axis-aligned box: the points within `offset` of `centre` in every dimension.
///
/// ```
/// use cob_box::Region;
/// use ndarray::array;
///
/// let square = Region::new(array![0.0, 0.0], array![1.0, 1.0])?;
/// assert!(square.contains(array![1.0, -0.5].view())?);
/// assert_eq!(square.distance(array![3.0, 0.0].view(), 0.5)?, 2.5);
/// # Ok::<(), cob_box::BoxError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    centre: Array1<f32>,
    offset: Array1<f32>,
}

impl Region {
    /// Creates a box from its centre and its half side lengths.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if `centre` and `offset` differ in length, and
    /// [`BoxError::NotABox`] if a value is not finite or an offset is negative.
    pub fn new(centre: Array1<f32>, offset: Array1<f32>) -> Result<Self> {
        check_size("dimensions", centre.len(), offset.len())?;
        let is_finite = centre.iter().chain(&offset).all(|value| value.is_finite());
        if !is_finite || offset.iter().any(|&half| half < 0.0) {
            return Err(BoxError::NotABox);
        }
        Ok(Self { centre, offset })
    }

    /// Creates the box with zero offsets at `centre`, which represents an entity.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::NotABox`] if a coordinate is not finite.
    pub fn point(centre: Array1<f32>) -> Result<Self> {
        let offset = Array1::zeros(centre.len());
        Self::new(centre, offset)
    }

    /// The number of dimensions.
    pub fn dim(&self) -> usize {
        self.centre.len()
    }

    /// The centre of the box.
    pub fn centre(&self) -> ArrayView1<'_, f32> {
        self.centre.view()
    }

    /// Half of the side length in each dimension.
    pub fn offset(&self) -> ArrayView1<'_, f32> {
        self.offset.view()
    }

    /// Returns the upper corner (equation 11).
    pub fn max(&self) -> Array1<f32> {
        &self.centre + &self.offset
    }

    /// Returns the lower corner (equation 12).
    pub fn min(&self) -> Array1<f32> {
        &self.centre - &self.offset
    }

    /// Returns true if `point` is inside the box or on its boundary (equation 4).
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if the length of `point` is not [`dim`](Self::dim).
    pub fn contains(&self, point: ArrayView1<f32>) -> Result<bool> {
        Ok(self.nearest(point)? == point)
    }

    /// Returns the point of the box that is nearest to `point`.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if the length of `point` is not [`dim`](Self::dim).
    pub fn nearest(&self, point: ArrayView1<f32>) -> Result<Array1<f32>> {
        check_size("dimensions", self.dim(), point.len())?;
        let coordinates = Zip::from(point).and(&self.centre).and(&self.offset);
        Ok(coordinates
            .map_collect(|value, centre, offset| value.max(centre - offset).min(centre + offset)))
    }

    /// Returns the L1 distance from `point` to the box, which is zero inside it (equation 9).
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if the length of `point` is not [`dim`](Self::dim).
    pub fn outside_distance(&self, point: ArrayView1<f32>) -> Result<f32> {
        Ok((self.nearest(point)? - point).abs().sum())
    }

    /// Returns the L1 distance from the centre to the [`nearest`](Self::nearest) point (equation
    /// 10).
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if the length of `point` is not [`dim`](Self::dim).
    pub fn inside_distance(&self, point: ArrayView1<f32>) -> Result<f32> {
        Ok((self.nearest(point)? - &self.centre).abs().sum())
    }

    /// Returns the outside distance plus `alpha` times the inside distance (equation 8).
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Size`] if the length of `point` is not [`dim`](Self::dim).
    pub fn distance(&self, point: ArrayView1<f32>, alpha: f32) -> Result<f32> {
        Ok(self.outside_distance(point)? + alpha * self.inside_distance(point)?)
    }
}
