//! Parses standard NNEF into tract's syntax tree.
//!
//! tract's parser reads `-a + b` as `-(a + b)` and `true_value` as `true`, and lacks a part of the grammar.

use tract_nnef::ast::{
    Argument, Assignment, Comprehension, Document, FragmentDecl, GraphDef, IfThenElse, Invocation,
    LValue, Literal, Result_, Subscript, TypeSpec,
};
use tract_nnef::internal::*;

use crate::nnef::tokens::Token::{self, Mark, Text, Word};
use crate::nnef::tokens::tokens_with_rest;

/// The binary operators, from the loosest to the tightest.
const OPERATORS: [&[&str]; 6] =
    [&["in"], &["&&", "||"], &["<=", ">=", "==", "!=", "<", ">"], &["+", "-"], &["*", "/"], &["^"]];
const DEEPEST: usize = 48;

pub(super) fn document(text: &str) -> TractResult<Document> {
    Parser::run(text, Parser::document)
}

pub(super) fn fragments(text: &str) -> TractResult<Vec<FragmentDef>> {
    Parser::run(text, Parser::fragments)
}

struct Parser<'t> {
    /// Each token with the text after it.
    tokens: Vec<(Token<'t>, &'t str)>,
    next: usize,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn run<T>(text: &'t str, rule: fn(&mut Self) -> TractResult<T>) -> TractResult<T> {
        let mut parser = Parser { tokens: tokens_with_rest(text).collect(), next: 0, depth: 0 };
        let parsed = rule(&mut parser).and_then(|parsed| match parser.peek(0) {
            None => Ok(parsed),
            Some(_) => Err(parser.expected("the end of the file")),
        });
        parsed.with_context(|| {
            let rest = parser.tokens.get(parser.next).map_or("", |(_, rest)| rest);
            format!("in line {} of graph.nnef", text[..text.len() - rest.len()].lines().count())
        })
    }

    fn peek(&self, ahead: usize) -> Option<Token<'t>> {
        self.tokens.get(self.next + ahead).map(|(token, _)| *token)
    }

    fn expected(&self, what: &str) -> TractError {
        match self.peek(0) {
            Some(Word(found) | Text(found)) => format_err!("expected {what}, and found {found:?}"),
            Some(Mark(found)) => format_err!("expected {what}, and found {found:?}"),
            None => format_err!("expected {what}, and the file ends"),
        }
    }

    /// Takes a keyword, or the marks of an operator, if that comes next.
    fn take(&mut self, spelling: &str) -> bool {
        let is_marks =
            spelling.chars().enumerate().all(|(ahead, mark)| self.peek(ahead) == Some(Mark(mark)));
        let count = if is_marks {
            spelling.len()
        } else {
            usize::from(self.peek(0) == Some(Word(spelling)))
        };
        self.next += count;
        count > 0
    }

    fn require(&mut self, spelling: &str) -> TractResult<()> {
        if self.take(spelling) { Ok(()) } else { Err(self.expected(&format!("{spelling:?}"))) }
    }

    fn identifier(&mut self) -> TractResult<Identifier> {
        match self.peek(0) {
            Some(Word(name))
                if !name.starts_with(|c: char| c.is_ascii_digit()) && !name.contains('.') =>
            {
                self.next += 1;
                Ok(name.into())
            }
            _ => Err(self.expected("an identifier")),
        }
    }

    /// Items with commas between them, up to a closing bracket.
    fn list<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> TractResult<T>,
    ) -> TractResult<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(",") {
                return Err(self.expected(&format!("\",\" or {close:?}")));
            }
            items.push(self.nested(&item)?);
        }
        Ok(items)
    }

    fn in_parentheses<T>(&mut self, item: fn(&mut Self) -> TractResult<T>) -> TractResult<Vec<T>> {
        self.require("(")?;
        self.list(")", item)
    }

    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> TractResult<T>) -> TractResult<T> {
        ensure!(self.depth < DEEPEST, "an expression is nested more than {DEEPEST} levels deep");
        self.depth += 1;
        let parsed = rule(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    fn document(&mut self) -> TractResult<Document> {
        self.require("version")?;
        let Literal::Numeric(version) = self.literal()? else {
            return Err(self.expected("a version"));
        };
        self.require(";")?;
        let mut extension = Vec::new();
        while self.take("extension") {
            let name = self.identifier()?;
            let rest = self.tokens[self.next - 1].1;
            extension.push((name, rest[..rest.find(';').unwrap_or(0)].to_owned()));
            while self.peek(0).is_some_and(|token| token != Mark(';')) {
                self.next += 1;
            }
            self.require(";")?;
        }
        let fragments = self.fragments()?;
        self.require("graph")?;
        let (id, parameters) = (self.identifier()?, self.in_parentheses(Self::identifier)?);
        self.require("->")?;
        let (results, body) = (self.in_parentheses(Self::identifier)?, self.body()?);
        Ok(Document {
            version,
            extension,
            fragments,
            graph_def: GraphDef { id, parameters, results, body },
        })
    }

    fn fragments(&mut self) -> TractResult<Vec<FragmentDef>> {
        let mut fragments = Vec::new();
        while self.take("fragment") {
            let (id, mut generic_decl) = (self.identifier()?, None);
            if self.take("<?") {
                generic_decl = Some(self.take("=").then(|| self.type_name()).transpose()?);
                self.require(">")?;
            }
            let parameters = self.in_parentheses(Self::parameter)?;
            self.require("->")?;
            let results = self.in_parentheses(Self::parameter)?;
            let results = results
                .into_iter()
                .map(|Parameter { id, spec, .. }| Result_ { id, spec })
                .collect();
            let body = if self.take(";") { None } else { Some(self.body()?) };
            fragments.push(FragmentDef {
                decl: FragmentDecl { id, generic_decl, parameters, results },
                body,
            });
        }
        Ok(fragments)
    }

    fn parameter(&mut self) -> TractResult<Parameter> {
        let id = self.identifier()?;
        self.require(":")?;
        let spec = self.type_spec()?;
        Ok(Parameter {
            id,
            spec,
            lit: self.take("=").then(|| self.literal()).transpose()?,
            doc: None,
        })
    }

    fn type_name(&mut self) -> TractResult<TypeName> {
        let names = [
            ("integer", TypeName::Integer),
            ("scalar", TypeName::Scalar),
            ("logical", TypeName::Logical),
            ("string", TypeName::String),
            ("?", TypeName::Any),
        ];
        let found = names.into_iter().find(|(spelling, _)| self.take(spelling));
        found.map(|(_, name)| name).ok_or_else(|| self.expected("a type"))
    }

    fn type_spec(&mut self) -> TractResult<TypeSpec> {
        let mut spec = if self.take("(") {
            TypeSpec::Tuple(self.list(")", Self::type_spec)?)
        } else if self.take("tensor") {
            self.require("<")?;
            let name =
                if self.peek(0) == Some(Mark('>')) { TypeName::Any } else { self.type_name()? };
            self.require(">")?;
            TypeSpec::Tensor(name)
        } else {
            TypeSpec::Single(self.type_name()?)
        };
        for _ in 0..DEEPEST {
            if self.take("[]") {
                spec = spec.array();
            }
        }
        Ok(spec)
    }

    fn starts_a_number(&self) -> bool {
        let word = self.peek(usize::from(self.peek(0) == Some(Mark('-'))));
        matches!(word, Some(Word(word)) if word == "inf" || word.starts_with(|c: char| c.is_ascii_digit()))
    }

    fn literal(&mut self) -> TractResult<Literal> {
        if self.take("[") {
            return self.list("]", Self::literal).map(Literal::Array);
        } else if self.take("(") {
            return self.list(")", Self::literal).map(Literal::Tuple);
        }
        let is_number = self.starts_a_number();
        let sign = if is_number && self.take("-") { "-" } else { "" };
        let literal = match self.peek(0) {
            Some(Word(digits)) if is_number => {
                Literal::Numeric(format!("{sign}{}", digits.to_lowercase()))
            }
            Some(Word(word @ ("true" | "false"))) => Literal::Logical(word == "true"),
            Some(Text(text)) => Literal::String(unescaped(text)),
            _ => return Err(self.expected("a literal")),
        };
        self.next += 1;
        Ok(literal)
    }

    fn body(&mut self) -> TractResult<Vec<Assignment>> {
        self.require("{")?;
        let mut body = Vec::new();
        while !self.take("}") {
            let left = alone_or(self.list("=", Self::target)?, LValue::Tuple);
            body.push(Assignment { left, right: self.expression()? });
            self.require(";")?;
        }
        Ok(body)
    }

    fn target(&mut self) -> TractResult<LValue> {
        Ok(match () {
            _ if self.take("[") => LValue::Array(self.list("]", Self::target)?),
            _ if self.take("(") => alone_or(self.list(")", Self::target)?, LValue::Tuple),
            _ => LValue::Identifier(self.identifier()?),
        })
    }

    fn expression(&mut self) -> TractResult<RValue> {
        let then = self.binary(0)?;
        if !self.take("if") {
            return Ok(then);
        }
        let cond = self.binary(0)?;
        self.require("else")?;
        let otherwise = self.nested(Self::expression)?;
        Ok(RValue::IfThenElse(Box::new(IfThenElse { cond, then, otherwise })))
    }

    /// An expression of the operators from this level of [`OPERATORS`] on.
    fn binary(&mut self, lowest: usize) -> TractResult<RValue> {
        let mut left = self.operand()?;
        loop {
            let levels = OPERATORS.iter().enumerate().skip(lowest);
            let mut operators =
                levels.flat_map(|(level, all)| all.iter().map(move |operator| (level, operator)));
            let Some((level, operator)) = operators.find(|(_, operator)| self.take(operator))
            else {
                return Ok(left);
            };
            left =
                RValue::Binary(left.boxed(), operator.to_string(), self.binary(level + 1)?.boxed());
        }
    }

    fn operand(&mut self) -> TractResult<RValue> {
        let mut value = match self.peek(0) {
            Some(Text(_) | Word("true" | "false")) => RValue::Literal(self.literal()?),
            _ if self.starts_a_number() => RValue::Literal(self.literal()?),
            Some(Mark(sign @ ('+' | '-' | '!'))) => {
                self.next += 1;
                let operand = self.nested(|parser| parser.binary(OPERATORS.len() - 1))?;
                return Ok(RValue::Unary(sign.into(), operand.boxed()));
            }
            _ if self.take("(") => alone_or(self.list(")", Self::expression)?, RValue::Tuple),
            _ if self.take("[") => match self.take("for") {
                true => self.nested(Self::comprehension)?,
                false => RValue::Array(self.list("]", Self::expression)?),
            },
            _ => self.identifier_or_call()?,
        };
        for _ in 0..DEEPEST {
            if !self.take("[") {
                break;
            }
            value = RValue::Subscript(value.boxed(), Box::new(self.nested(Self::subscript)?));
        }
        Ok(value)
    }

    fn subscript(&mut self) -> TractResult<Subscript> {
        let bound = |parser: &mut Self| match parser.peek(0) {
            Some(Mark(':' | ']')) => Ok(None),
            _ => parser.expression().map(Some),
        };
        let first = bound(self)?;
        let subscript = match self.take(":") {
            true => Subscript::Range(first, bound(self)?),
            false => Subscript::Single(first.ok_or_else(|| self.expected("an index"))?),
        };
        self.require("]").map(|()| subscript)
    }

    fn comprehension(&mut self) -> TractResult<RValue> {
        let mut loop_iters = Vec::new();
        while loop_iters.is_empty() || self.take(",") {
            let name = self.identifier()?;
            self.require("in")?;
            loop_iters.push((name, self.binary(1)?));
        }
        let filter = self.take("if").then(|| self.binary(0)).transpose()?;
        self.require("yield")?;
        let yields = self.expression()?;
        self.require("]")?;
        Ok(RValue::Comprehension(Box::new(Comprehension { loop_iters, filter, yields })))
    }

    fn identifier_or_call(&mut self) -> TractResult<RValue> {
        let (id, mut generic_type_name) = (self.identifier()?, None);
        if [0, 2, 3].map(|ahead| self.peek(ahead)) == ['<', '>', '('].map(|mark| Some(Mark(mark))) {
            self.require("<")?;
            generic_type_name = Some(self.type_name()?);
            self.require(">")?;
        }
        if self.peek(0) != Some(Mark('(')) {
            return Ok(RValue::Identifier(id));
        }
        let arguments = self.in_parentheses(Self::argument)?;
        Ok(RValue::Invocation(Invocation { id, generic_type_name, arguments }))
    }

    fn argument(&mut self) -> TractResult<Argument> {
        let is_named = self.peek(1) == Some(Mark('=')) && self.peek(2) != Some(Mark('='));
        let id = is_named.then(|| self.identifier()).transpose()?;
        self.next += usize::from(is_named);
        Ok(Argument { id, rvalue: self.expression()? })
    }
}

/// Parentheses around one item make no tuple.
fn alone_or<T>(mut items: Vec<T>, tuple: fn(Vec<T>) -> T) -> T {
    if items.len() == 1 { items.remove(0) } else { tuple(items) }
}

fn unescaped(text: &str) -> String {
    let mut characters = text.chars();
    std::iter::from_fn(|| {
        characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) })
    })
    .collect()
}
