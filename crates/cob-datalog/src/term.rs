//! The arguments of atoms: variables, and constants encoded as integers.

/// The index of a constant in the symbol table, or the encoding of a computed integer.
pub(crate) type Value = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// The index of a variable within its rule.
    Variable(u32),
    Constant(Value),
}

impl Term {
    pub fn as_variable(self) -> Option<usize> {
        match self {
            Self::Variable(variable) => Some(variable as usize),
            Self::Constant(_) => None,
        }
    }

    /// Returns true for a constant, and for a variable that is marked in `bound`.
    pub fn is_bound(self, bound: &[bool]) -> bool {
        self.as_variable().is_none_or(|variable| bound[variable])
    }

    /// Returns the constant, or the variable's entry in `slots`.
    #[inline]
    pub fn resolve_value(self, slots: &[Value]) -> Value {
        match self {
            Self::Variable(variable) => slots[variable as usize],
            Self::Constant(value) => value,
        }
    }
}
