//! Python's pickles, protocols 2 to 5, as plain data.
//!
//! Nothing is imported or called. A container holds the indices of its children, so shared objects
//! are not copied, cycles are harmless, and loading takes linear time and memory. Each visit to a
//! child is counted against a budget, so that shared objects cannot cause exponential work.

pub(crate) mod machine;
pub(crate) mod value;

use std::cell::Cell;

use self::value::{Object, Value};

/// The number of children that a traversal may visit per byte of the file, in addition to
/// [`BASE_VISITS`].
const VISITS_PER_BYTE: usize = 4;
const BASE_VISITS: usize = 1 << 20;

/// A loaded pickle.
pub(crate) struct Pickle {
    bytes: Vec<u8>,
    objects: Vec<Object>,
    pub root: Value,
    budget: Cell<usize>,
}

impl Pickle {
    pub fn load(bytes: Vec<u8>) -> Result<Self, String> {
        let (objects, root) = machine::execute_pickle(&bytes)?;
        let budget = Cell::new(BASE_VISITS + VISITS_PER_BYTE * bytes.len());
        Ok(Self { bytes, objects, root, budget })
    }

    fn get_object(&self, value: Value) -> Option<&Object> {
        value.resolve_object(&self.objects)
    }

    fn count_visits(&self, visits: usize) -> Result<(), String> {
        let remaining = self.budget.get().checked_sub(visits + 1);
        self.budget
            .set(remaining.ok_or("the pickle's shared objects expand to far more than its size")?);
        Ok(())
    }

    /// Returns the members of a tuple, list or set.
    pub fn get_items(&self, value: Value) -> Result<&[Value], String> {
        match self.get_object(value) {
            Some(Object::Items(items)) => self.count_visits(items.len()).map(|()| &items[..]),
            _ => Err("expected a tuple, a list or a set".into()),
        }
    }

    /// Returns the key-value pairs of a dictionary.
    pub fn get_entries(&self, value: Value) -> Result<&[[Value; 2]], String> {
        match self.get_object(value) {
            Some(Object::Dict(items)) => {
                self.count_visits(items.len()).map(|()| items.as_chunks().0)
            }
            _ => Err("expected a dictionary".into()),
        }
    }

    pub fn get_text(&self, value: Value) -> Result<&str, String> {
        let Some(Object::Text(range)) = self.get_object(value) else {
            return Err("expected a string".into());
        };
        self.count_visits(range.len())?;
        str::from_utf8(&self.bytes[range.clone()]).map_err(|_| "a string is not UTF-8".into())
    }
}
