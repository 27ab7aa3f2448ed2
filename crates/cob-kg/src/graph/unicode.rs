//! Unicode normalization of names.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Returns `name` in Unicode normalization form C, so that equivalent accents compare equal.
pub fn normalize_nfc(name: Cow<'_, str>) -> Cow<'_, str> {
    if name.is_ascii() || is_nfc(&name) { name } else { Cow::Owned(name.nfc().collect()) }
}
