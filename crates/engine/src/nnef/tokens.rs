//! Cuts the text of an NNEF document into tokens.

/// One token. An operator of two characters is two marks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'t> {
    /// An identifier, a keyword or a number without its sign.
    Word(&'t str),
    /// The contents of a string.
    Text(&'t str),
    /// Any other character.
    Mark(char),
}

/// The tokens of a text, without its comments.
pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    tokens_with_rest(text).map(|(token, _)| token)
}

/// Each token with the text after it.
pub fn tokens_with_rest(mut rest: &str) -> impl Iterator<Item = (Token<'_>, &str)> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        let first = rest.chars().next()?;
        let (token, len) = if first == '"' || first == '\'' {
            let mut is_escaped = false;
            let closes = |c: char| {
                let closes = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            };
            let end = rest[1..].find(closes).map_or(rest.len(), |len| len + 1);
            (Token::Text(&rest[1..end]), rest.len().min(end + 1))
        } else if is_in_word(first) {
            let len = word_len(rest);
            (Token::Word(&rest[..len]), len)
        } else {
            (Token::Mark(first), first.len_utf8())
        };
        rest = &rest[len..];
        Some((token, rest))
    })
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// The sign of a number's exponent belongs to the number.
fn word_len(text: &str) -> usize {
    let end =
        |from: usize| text[from..].find(|c| !is_in_word(c)).map_or(text.len(), |len| from + len);
    let (word, rest) = text.split_at(end(0));
    let is_number = word.starts_with(|c: char| c.is_ascii_digit());
    match is_number && word.ends_with(['e', 'E']) && rest.starts_with(['+', '-']) {
        true => end(word.len() + 1),
        false => word.len(),
    }
}
