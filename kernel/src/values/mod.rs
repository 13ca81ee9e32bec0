//! Python's plain values in columns, laid out as `compiler/layout.py` describes.

pub mod reading;
mod typing;
pub mod writing;

// A struct's first field starts with a mark that tells what the struct is.
const TUPLE_MARK: &str = "(";
const LIST_MARK: &str = "[";
const RECORD_MARK: &str = "{";
const ITEMS_MARK: &str = ":";
const UNION_MARK: &str = "|";

pub use typing::{in_lists, pairs_of};
