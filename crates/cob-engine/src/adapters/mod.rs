//! One adapter for each engine. `docs/architecture.md` walks through adding one.

macro_rules! declare_modules {
    ($($variant:ident = $name:literal, $module:ident::$types:tt;)*) => {
        $(pub mod $module;)*
    };
}
for_all_engines!(declare_modules);

// rustfmt does not expand macros, so it finds the files through these disabled declarations.
#[cfg(false)]
#[path = "."]
mod for_rustfmt {
    mod blend;
    mod boxes;
    mod exact;
    mod link;
    mod lm;
}
