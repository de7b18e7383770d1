//! Any text as an NNEF string. tract reads back neither its own escapes nor a bare `'`.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use tract_nnef::internal::*;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'"').add(b'\'').add(b'\\').add(b'(');

pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(super) fn decode(text: &str) -> TractResult<String> {
    Ok(percent_decode_str(text)
        .decode_utf8()
        .with_context(|| format!("{text:?} is not percent-encoded UTF-8"))?
        .into_owned())
}
