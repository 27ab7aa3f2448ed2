//! The values and objects of a loaded pickle.

use std::ops::Range;

/// A value on the stack: an integer, the index of an object, or an allowed global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Int(i32),
    /// `None`, a float, bytes or a larger integer.
    Other,
    Object(u32),
    Global(Global),
}

/// The only globals that a pickle may refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Global {
    Set,
    List,
    Dict,
    DefaultDict,
    /// NumPy's `dtype` and `scalar`, and `_codecs.encode`, with which protocol 2 encodes bytes.
    /// They occur where ids are NumPy integers.
    Dtype,
    Scalar,
    Encode,
}

pub(crate) enum Object {
    Text(Range<usize>),
    Bytes(Vec<u8>),
    /// A tuple, a list or a set.
    Items(Vec<Value>),
    /// Alternating keys and values.
    Dict(Vec<Value>),
    /// A NumPy integer type.
    Dtype,
}

impl Value {
    pub fn resolve_object(self, objects: &[Object]) -> Option<&Object> {
        let Self::Object(index) = self else { return None };
        objects.get(index as usize)
    }

    /// Converts the value to an id below `count`. `kind` names the id in errors.
    pub fn to_id(self, kind: &str, count: usize) -> Result<u32, String> {
        match self {
            Self::Int(id) if usize::try_from(id).is_ok_and(|id| id < count) => Ok(id as u32),
            Self::Int(id) => Err(format!("{kind} id {id} is not among the graph's {count}")),
            _ => Err(format!("expected an integer as the {kind} id")),
        }
    }
}
