//! NNEF 1.0 as its standard has it.
//!
//! tract reads a part of the standard's operations, and some in its own way. The readers here come
//! before its own. They give the standard's meaning, unless the file was written for tract and tract
//! reads the call. A document that has nothing of tract's is also parsed and evaluated here.

mod arithmetic;
mod call;
mod evaluate;
mod layout;
mod operators;
mod parse;
mod windows;
mod wiring;

use std::sync::LazyLock;

use tract_nnef::ast::{Document, FragmentDecl};
use tract_nnef::internal::*;

use super::tokens::{Token, tokens};

use call::Call;
use evaluate::Evaluator;

static LIBRARY: LazyLock<Vec<FragmentDef>> = LazyLock::new(|| {
    parse::fragments(include_str!("library.nnef")).expect("the library is valid NNEF")
});

type Reader = fn(&mut Call) -> TractResult<Value>;

const READERS: &[(&str, Reader)] = &[
    ("add_n", arithmetic::add_n),
    ("argmax_pool", windows::argmax_pool),
    ("argmax_reduce", layout::index_of_extremum),
    ("argmin_reduce", layout::index_of_extremum),
    ("box", windows::sum_pool),
    ("cast", layout::cast),
    ("constant", layout::constant),
    ("conv", windows::conv),
    ("debox", windows::debox),
    ("deconv", windows::deconv),
    ("gather", layout::gather),
    ("gelu", arithmetic::gelu),
    ("matmul", arithmetic::matmul),
    ("max_pool", windows::max_pool),
    ("max_pool_with_index", windows::max_pool_with_index),
    ("multilinear_upsample", layout::upsample),
    ("nearest_upsample", layout::upsample),
    ("pad", layout::pad),
    ("round", arithmetic::round),
    ("sample", windows::sample),
    ("slice", layout::slice),
    ("softplus", arithmetic::softplus),
    ("split", layout::split),
    ("sum_reduce", arithmetic::sum),
    ("tile", layout::tile),
];

const REFUSED: [&str; 7] = [
    "avg_roi_align",
    "avg_roi_pool",
    "desample",
    "max_roi_align",
    "max_roi_pool",
    "roi_resample",
    "update",
];

fn declaration<'f>(framework: &'f Nnef, name: &str) -> Option<&'f FragmentDecl> {
    LIBRARY
        .iter()
        .chain(&framework.stdlib)
        .map(|fragment| &fragment.decl)
        .find(|decl| decl.id.0 == name)
}

/// Adds the readers to a registry that must come after tract's.
pub(super) fn register(framework: &Nnef, registry: &mut Registry) {
    let defined = LIBRARY
        .iter()
        .filter(|fragment| fragment.body.is_some())
        .map(|fragment| &*fragment.decl.id.0);
    let names = READERS.iter().map(|(name, _)| *name).chain(REFUSED).chain(defined);
    for decl in names.filter_map(|name| declaration(framework, name)) {
        registry.register_primitive(&decl.id.0, &decl.parameters, &decl.results, read);
    }
}

fn read(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let name = &*invocation.invocation.id.0;
    ensure!(!REFUSED.contains(&name), "NNEF's operation {name} is not supported");
    let mut call = Call::new(builder, invocation)?;
    if let Some((_, read)) = READERS.iter().find(|(known, _)| *known == name) {
        return read(&mut call);
    }
    let fragment =
        LIBRARY.iter().find(|fragment| fragment.decl.id.0 == name).context("it has no reader")?;
    let result = Evaluator::new(call.builder, &[]).fragment(fragment, call.arguments, None)?;
    // tract takes several results from a tuple.
    Ok(if let Value::Array(items) = result { Value::Tuple(items) } else { result })
}

/// Whether a document has nothing of tract's: no extension, no primitive, and no quoted identifier.
pub fn is_standard(text: &str) -> bool {
    let mut before = Token::Mark(';');
    tokens(text).all(|token| match (std::mem::replace(&mut before, token), token) {
        (_, Token::Word(word)) => !word.starts_with("tract_"),
        (Token::Word("i"), Token::Text(_)) => false,
        _ => true,
    })
}

/// Parses a document that [`is_standard`].
pub fn parse(text: &str) -> TractResult<Document> {
    parse::document(text)
}

/// Builds the graph of a document, and gives its results.
pub fn build(builder: &mut ModelBuilder, document: &Document) -> TractResult<Vec<OutletId>> {
    let scope = Evaluator::new(builder, &document.fragments).graph(&document.graph_def.body)?;
    let result = |name: &Identifier| {
        let value = scope
            .values
            .get(name)
            .with_context(|| format!("nothing defines the output {:?}", name.0))?;
        value.to(builder)
    };
    document.graph_def.results.iter().map(result).collect()
}
