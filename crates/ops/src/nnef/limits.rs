//! Refuses a document on which tract would not finish, or would overflow its stack.
//!
//! tract's parser reads an expression twice for each level of nesting around it, and its loader
//! expands fragments recursively. One pass over the tokens finds both costs beforehand.

use tract_nnef::internal::*;

/// The most brackets, parentheses and signs around a part of an expression.
const DEEPEST_NESTING: u32 = 16;
/// How often tract may have to read a token, on average. It reads one at depth `d` 2^`d` times.
const READS_PER_TOKEN: u64 = 1 << 10;
/// The reads that a document of any length may take.
const FREE_READS: u64 = 1 << 21;
/// The most binary operators in a row, each of which adds a level to tract's syntax tree.
const LONGEST_CHAIN: usize = 128;
/// The longest chain of fragments that call each other.
const DEEPEST_CALLS: usize = 64;
/// The most calls of fragments, once all are expanded.
const MOST_CALLS: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Token<'t> {
    /// An identifier, a keyword or a number.
    Word(&'t str),
    /// The contents of a string.
    Text(&'t str),
    Mark(char),
}

fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    tokens_with_rest(text).map(|(token, _)| token)
}

/// Each token with the text after it.
fn tokens_with_rest(mut rest: &str) -> impl Iterator<Item = (Token<'_>, &str)> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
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
            let len = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len());
            (Token::Word(&rest[..len]), len)
        } else {
            (Token::Mark(first), first.len_utf8())
        };
        rest = &rest[len..];
        Some((token, rest))
    })
}

/// The place of the brace that closes the graph, which is the last thing in a document.
pub(super) fn end_of_graph(text: &str) -> Option<usize> {
    let (last, after) = tokens_with_rest(text).last()?;
    (last == Token::Mark('}')).then(|| text.len() - after.len() - 1)
}

pub(super) fn check(text: &str) -> TractResult<()> {
    check_nesting(text)?;
    let (calls, mut known) = (calls(text), HashMap::new());
    let mut total = 0u64;
    for callee in calls.get(&None).into_iter().flatten() {
        total = total.saturating_add(expand(callee, &calls, &mut known, 0)?.calls);
    }
    ensure!(total <= MOST_CALLS, "its fragments expand to more than {MOST_CALLS} calls");
    Ok(())
}

/// What is open at some point of an expression.
#[derive(Clone, Copy, Default)]
struct Open {
    depth: u32,
    operators: usize,
}

fn check_nesting(text: &str) -> TractResult<()> {
    // For each open bracket, what was open before it and at its start.
    let (mut outer, mut open) = (Vec::<(Open, Open)>::new(), Open::default());
    let (mut count, mut reads, mut follows_a_value) = (0, 0, false);
    let mut tokens = tokens(text).peekable();
    while let Some(token) = tokens.next() {
        let precedes_a_number = matches!(tokens.peek(), Some(Token::Word(word)) if word.starts_with(|c: char| c.is_ascii_digit()));
        match token {
            Token::Mark('(' | '[') => {
                let inner = Open { depth: open.depth + 1, ..open };
                outer.push((std::mem::replace(&mut open, inner), inner));
            }
            Token::Mark(')' | ']') => open = outer.pop().unwrap_or_default().0,
            Token::Mark(',' | ';' | '{' | '}') => {
                open = outer.last().copied().unwrap_or_default().1
            }
            Token::Mark('-') if !follows_a_value && precedes_a_number => (),
            Token::Mark('-' | '+' | '!') if !follows_a_value => open.depth += 1,
            Token::Mark('-' | '+' | '*' | '/' | '^' | '<' | '>' | '&' | '|' | '=')
            | Token::Word("in") => open.operators += 1,
            _ => (),
        }
        follows_a_value = !matches!(token, Token::Mark(mark) if mark != ')' && mark != ']');
        ensure!(
            open.depth <= DEEPEST_NESTING,
            "an expression is nested more than {DEEPEST_NESTING} levels deep: assign its parts to identifiers"
        );
        ensure!(
            open.operators <= LONGEST_CHAIN,
            "an expression has more than {LONGEST_CHAIN} operators in a row: assign its parts to identifiers"
        );
        (count, reads) = (count + 1, reads + (1 << open.depth));
    }
    ensure!(
        reads <= FREE_READS + count * READS_PER_TOKEN,
        "too much of it is nested more than {} levels deep: assign the parts of its expressions to identifiers",
        READS_PER_TOKEN.ilog2()
    );
    Ok(())
}

/// The names that each fragment may call, and under `None` those that the graph may.
type Calls<'t> = HashMap<Option<&'t str>, Vec<&'t str>>;

fn calls(text: &str) -> Calls<'_> {
    use Token::{Mark, Text, Word};
    let (mut calls, mut caller, mut in_body) = (Calls::new(), None, false);
    let mut before = [Mark(';'); 2];
    for token in tokens(text) {
        let callee = match (before, token) {
            ([_, Word("fragment")], Word(name)) if !in_body => {
                caller = Some(name);
                None
            }
            (_, Word("graph")) if !in_body && matches!(before[1], Mark(';' | '}')) => {
                caller = None;
                None
            }
            (_, Mark(brace @ ('{' | '}'))) => {
                in_body = brace == '{';
                None
            }
            ([_, Word(name)], Mark('(' | '<')) => Some(name),
            // If, Loop and Scan name their bodies in strings.
            ([Word(argument), Mark('=')], Text(name)) => argument.ends_with("body").then_some(name),
            (
                [Word(_) | Mark(')' | ']'), Mark(',')] | [Word("tract_core_scan"), Mark('(')],
                Text(name),
            ) => Some(name),
            // An operator calls the fragment of its name.
            ([_, Word(_) | Mark(')' | ']')], Mark(operator)) => {
                let names = [('+', "add"), ('-', "sub"), ('*', "mul"), ('/', "div"), ('^', "pow")];
                names.into_iter().find(|(mark, _)| *mark == operator).map(|(_, name)| name)
            }
            _ => None,
        };
        if in_body {
            calls.entry(caller).or_default().extend(callee);
        }
        before = [before[1], token];
    }
    calls
}

#[derive(Clone, Copy, Default)]
struct Expansion {
    calls: u64,
    depth: usize,
}

/// What a call of `name` expands to, when `above` fragments are open around it.
fn expand<'t>(
    name: &'t str,
    calls: &Calls<'t>,
    known: &mut HashMap<&'t str, Expansion>,
    above: usize,
) -> TractResult<Expansion> {
    let Some(callees) = calls.get(&Some(name)) else { return Ok(Expansion::default()) };
    let depth = known.get(name).map_or(1, |expansion| expansion.depth);
    ensure!(
        above + depth <= DEEPEST_CALLS,
        "the fragment {name} is nested too deeply, in more than {DEEPEST_CALLS} calls: does it call itself?"
    );
    if let Some(&expansion) = known.get(name) {
        return Ok(expansion);
    }
    let mut own = Expansion { calls: 1, depth: 1 };
    for callee in callees {
        let inner = expand(callee, calls, known, above + 1)?;
        own = Expansion {
            calls: own.calls.saturating_add(inner.calls),
            depth: own.depth.max(inner.depth + 1),
        };
    }
    known.insert(name, own);
    Ok(own)
}
