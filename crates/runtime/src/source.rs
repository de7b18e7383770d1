//! Where a model is read from.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

/// A model's path or its bytes, made by `into()`. Its format is known by its content.
///
/// It is an ONNX file or an NNEF archive. A path may also name an NNEF folder or its `graph.nnef`.
/// ONNX with external data needs a path.
#[derive(Clone)]
pub struct Source<'a>(pub(crate) Place<'a>);

#[derive(Clone)]
pub(crate) enum Place<'a> {
    Path(PathBuf),
    Bytes(Cow<'a, [u8]>),
}

macro_rules! source_from {
    ($place:ident: $($given:ty),*) => {$(
        impl<'a> From<$given> for Source<'a> {
            fn from(given: $given) -> Self {
                Source(Place::$place(given.into()))
            }
        }
    )*};
}

source_from!(Path: &'a str, &'a String, String, &'a Path, &'a PathBuf, PathBuf);
source_from!(Bytes: &'a [u8], &'a Vec<u8>, Vec<u8>);

impl<'a, const N: usize> From<&'a [u8; N]> for Source<'a> {
    fn from(bytes: &'a [u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Path(path) => path.display().fmt(f),
            Place::Bytes(_) => f.write_str("the bytes"),
        }
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({self})")
    }
}
