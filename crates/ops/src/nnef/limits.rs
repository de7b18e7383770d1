//! Refuses a document on which tract would not finish, or would overflow its stack.
//!
//! tract's parser reads an expression twice for each level of nesting around it, and its loader
//! expands fragments recursively. One pass over the tokens finds both costs beforehand.

use tract_nnef::internal::*;
use tract_random_engine::nnef::tokens::{Token, tokens, tokens_with_rest};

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

/// The place of the brace that closes the graph, which is the last thing in a document.
pub(super) fn end_of_graph(text: &str) -> Option<usize> {
    let (last, after) = tokens_with_rest(text).last()?;
    (last == Token::Mark('}')).then(|| text.len() - after.len() - 1)
}

/// Refuses fragments that expand too far if every call in them is made.
pub(super) fn check_calls(text: &str) -> TractResult<()> {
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

pub(super) fn check_nesting(text: &str) -> TractResult<()> {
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
