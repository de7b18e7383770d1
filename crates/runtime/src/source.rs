//! Where a model is read from.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

/// A model's path or its bytes, made by `into()`. Its format is known by its content.
///
/// It is an ONNX file or an NNEF archive. A path may also name an NNEF folder or its `graph.nnef`.
/// ONNX finds its external data beside its path, or is given it.
#[derive(Clone)]
pub struct Source<'a> {
    pub(crate) place: Place<'a>,
    #[cfg_attr(not(feature = "onnx"), allow(dead_code))]
    pub(crate) external_data: Vec<(String, Cow<'a, [u8]>)>,
}

impl<'a> Source<'a> {
    /// Gives the bytes of a file of ONNX external data, under the name that the model has for it.
    #[must_use]
    pub fn with_external_data(
        mut self,
        name: impl Into<String>,
        bytes: impl Into<Cow<'a, [u8]>>,
    ) -> Self {
        self.external_data.push((name.into(), bytes.into()));
        self
    }
}

#[derive(Clone)]
pub(crate) enum Place<'a> {
    Path(PathBuf),
    Bytes(Cow<'a, [u8]>),
}

macro_rules! source_from {
    ($place:ident: $($given:ty),*) => {$(
        impl<'a> From<$given> for Source<'a> {
            fn from(given: $given) -> Self {
                Source { place: Place::$place(given.into()), external_data: Vec::new() }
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
        match &self.place {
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
