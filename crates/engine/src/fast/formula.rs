//! Elementwise ops in a row, as one pass over memory.
//!
//! A *formula* holds the ops in postfix order. It takes the result a piece at a time through all of them,
//! while that is in the first cache. Each op rounds as it would by itself.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use tract_nnef::internal::*;

use super::functions::{Binary, Select, Unary};
use super::{Method, elements};
use crate::output::{Place, filled, in_rows_of_cost};
use crate::simd::vectorised;
use crate::walk::Walk;

/// The elements in a piece.
const PIECE: usize = 1024;

/// What is done to a stack of pieces.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step<Input = usize> {
    Push(Input),
    Unary(Unary),
    Binary(Binary),
    /// Takes flags, and the values for true and for false.
    Select,
}

impl<A> Step<A> {
    /// The step with its input named in another way.
    pub(super) fn map<B>(self, rename: impl FnOnce(A) -> B) -> Step<B> {
        match self {
            Step::Push(input) => Step::Push(rename(input)),
            Step::Unary(op) => Step::Unary(op),
            Step::Binary(op) => Step::Binary(op),
            Step::Select => Step::Select,
        }
    }
}

/// Its inputs have its result's rank.
#[derive(Debug)]
pub(super) struct Formula {
    pub(super) steps: Vec<Step>,
    pub(super) gives_flags: bool,
}

/// Where the pieces of an input come from.
enum Source<'a> {
    /// The result's own memory, which still holds this input.
    InPlace,
    Whole(&'a [f32]),
    Single(f32),
    Floats(&'a [f32], Walk<1>),
    Flags(&'a [bool], Walk<1>),
    Wholes(&'a [i32], Walk<1>),
}

impl<'a> Source<'a> {
    fn new(input: &'a Tensor, shape: &[usize]) -> TractResult<Self> {
        let walk = || {
            let (mut walk, own) = (Walk::default(), input.shape().iter().zip(input.strides()));
            shape.iter().zip(own).for_each(|(&len, (&own, &stride))| {
                walk.push((len, [if own == 1 { 0 } else { stride as usize }]))
            });
            walk
        };
        Ok(match input.datum_type() {
            DatumType::Bool => Source::Flags(elements(input)?, walk()),
            DatumType::I32 => Source::Wholes(elements(input)?, walk()),
            _ if input.shape() == shape => Source::Whole(elements(input)?),
            _ if input.len() == 1 => Source::Single(elements(input)?[0]),
            _ => Source::Floats(elements(input)?, walk()),
        })
    }

    /// Fills a piece with the elements from `first` on, unless they can be read where they lie.
    fn fill(&self, first: usize, piece: &mut [f32]) {
        fn convert<T: Copy>(
            values: &[T],
            walk: &Walk<1>,
            first: usize,
            piece: &mut [f32],
            to_float: impl Fn(T) -> f32,
        ) {
            walk.vectorised_rows(
                first,
                piece,
                #[inline(always)]
                |row, [at]| match walk.inner().1 {
                    [0] => row.fill(to_float(values[at])),
                    _ => row
                        .iter_mut()
                        .zip(&values[at..])
                        .for_each(|(out, &value)| *out = to_float(value)),
                },
            );
        }
        match self {
            Source::InPlace | Source::Whole(_) => (),
            Source::Single(value) => piece.fill(*value),
            Source::Floats(values, walk) => convert(values, walk, first, piece, |value| value),
            Source::Flags(values, walk) => convert(values, walk, first, piece, f32::from),
            Source::Wholes(values, walk) => {
                convert(values, walk, first, piece, |value| value as f32)
            }
        }
    }
}

/// A piece on the stack: one of an input where it lies, what the result holds so far, or the number of a buffer.
#[derive(Clone, Copy)]
enum Piece<'a> {
    Lent(&'a [f32]),
    Held,
    Buffer(usize),
}

impl Formula {
    /// Computes the result. `held` shows what a part of it holds so far, and `store` sets that.
    fn compute<T: Send>(
        &self,
        sources: &[Source],
        out: &mut [T],
        held: impl Fn(&[T]) -> &[f32] + Sync,
        store: impl Fn(&mut [T], &[f32]) + Sync,
    ) -> TractResult<()> {
        in_rows_of_cost(out, 1, 4 + 4 * self.steps.len(), |start, part| {
            // Each step has its own buffer, after those of the steps that it reads.
            let (room, mut stack) = (part.len().min(PIECE), TVec::<Piece>::new());
            let mut memory = vec![0.0; self.steps.len() * room];
            for (first, out) in (start..).step_by(PIECE).zip(part.chunks_mut(PIECE)) {
                let len = out.len();
                for (index, &step) in self.steps.iter().enumerate() {
                    if let (Step::Unary(op), Some(&Piece::Buffer(top))) = (step, stack.last()) {
                        op(&mut memory[top * room..][..len]);
                        continue;
                    }
                    let (earlier, rest) = memory.split_at_mut(index * room);
                    let (own, mut result) = (&mut rest[..len], Piece::Buffer(index));
                    let mut pop = || match stack.pop().expect("each step has its operands") {
                        Piece::Lent(values) => values,
                        Piece::Held => held(out),
                        Piece::Buffer(index) => &earlier[index * room..][..len],
                    };
                    match step {
                        Step::Push(input) => match &sources[input] {
                            Source::Whole(values) => result = Piece::Lent(&values[first..][..len]),
                            Source::InPlace => result = Piece::Held,
                            Source::Single(_) if first > start && !self.changes_in_place(index) => {
                            }
                            source => source.fill(first, own),
                        },
                        Step::Unary(op) => {
                            own.copy_from_slice(pop());
                            op(own);
                        }
                        Step::Binary(op) => {
                            let (right, left) = (pop(), pop());
                            op(own, [left, right]);
                        }
                        Step::Select => {
                            let (no, yes, flags) = (pop(), pop(), pop());
                            vectorised(Select(own, [flags, yes, no]));
                        }
                    }
                    stack.push(result);
                }
                match stack.pop().expect("a formula has a result") {
                    Piece::Lent(values) => store(out, values),
                    Piece::Held => (),
                    Piece::Buffer(index) => store(out, &memory[index * room..][..len]),
                }
            }
        })
    }

    /// Whether the next step changes this one's buffer.
    fn changes_in_place(&self, index: usize) -> bool {
        matches!(self.steps.get(index + 1), Some(Step::Unary(_)))
    }
}

impl Method for Formula {
    fn is_formula(&self) -> bool {
        true
    }

    fn eval(&self, _: &EvalContext, mut inputs: TVec<TValue>) -> TractResult<Tensor> {
        let mut shape = TVec::from_slice(inputs[0].shape());
        for (axis, &own) in inputs[1..].iter().flat_map(|input| input.shape().iter().enumerate()) {
            ensure!(
                own == 1 || [1, own].contains(&shape[axis]),
                "the shapes {:?} do not broadcast",
                Vec::from_iter(inputs.iter().map(|input| input.shape()))
            );
            shape[axis] = if own == 1 { shape[axis] } else { own };
        }
        let is_free = |input: &TValue| {
            !self.gives_flags
                && input.datum_type() == DatumType::F32
                && input.shape() == &shape[..]
                && input.is_exclusive()
        };
        let free =
            inputs.iter().position(is_free).map(|slot| (slot, inputs.remove(slot).into_tensor()));
        let mut sources = inputs
            .iter()
            .map(|input| Source::new(input, &shape))
            .collect::<TractResult<TVec<_>>>()?;
        if let Some((slot, mut result)) = free {
            sources.insert(slot, Source::InPlace);
            self.compute(
                &sources,
                result.try_as_plain_ram_mut()?.as_slice_mut()?,
                |held| held,
                f32::copy,
            )?;
            return Ok(result);
        }
        let store_flags = |out: &mut [MaybeUninit<bool>], flags: &[f32]| {
            out.iter_mut().zip(flags).for_each(|(out, &flag)| out.set(flag != 0.0))
        };
        // SAFETY: the pieces cover the result, and each is stored whole.
        unsafe {
            match self.gives_flags {
                true => filled(&shape, |out| self.compute(&sources, out, |_| &[], store_flags)),
                false => {
                    filled::<f32>(&shape, |out| self.compute(&sources, out, |_| &[], Place::copy))
                }
            }
        }
    }
}
