//! The values that encode integers which are not among a program's constants.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;

use crate::goal::FREE;
use crate::term::Value;

/// Values below this one are indexes of constants.
pub(crate) const FIRST_COMPUTED: Value = 1 << 30;
/// An integer in `-INLINE_BOUND..INLINE_BOUND` is encoded in its value, with no table lookup.
const INLINE_BOUND: i64 = 1 << 28;
const FIRST_INTERNED: Value = FIRST_COMPUTED + 2 * INLINE_BOUND as Value;

type Table = IndexSet<i64, foldhash::fast::RandomState>;

/// All queries to a program share one encoding, so derived relations stay valid between them.
#[derive(Clone, Debug, Default)]
pub(super) struct Integers(Arc<Mutex<Table>>);

impl Integers {
    /// Returns the value of `integer`, or `None` if no value is left for it.
    pub fn encode_integer(&self, integer: i64) -> Option<Value> {
        if (-INLINE_BOUND..INLINE_BOUND).contains(&integer) {
            return Some(FIRST_COMPUTED + (integer + INLINE_BOUND) as Value);
        }
        let mut table = self.lock_table();
        let index = match table.len() < (FREE - FIRST_INTERNED) as usize {
            true => table.insert_full(integer).0,
            false => table.get_index_of(&integer)?,
        };
        Some(FIRST_INTERNED + index as Value)
    }

    /// Returns the integer for a `value` from [`encode_integer`](Self::encode_integer).
    pub fn decode_integer(&self, value: Value) -> i64 {
        match value.checked_sub(FIRST_INTERNED) {
            Some(index) => self.lock_table()[index as usize],
            None => i64::from(value - FIRST_COMPUTED) - INLINE_BOUND,
        }
    }

    fn lock_table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
