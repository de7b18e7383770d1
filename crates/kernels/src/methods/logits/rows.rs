//! Walks the rows of an output that is drawn from logits, which are the first parameter.

use std::marker::PhantomData;

use super::{keep_best, peak};
use crate::arguments::Arguments;
use crate::broadcast::source_offset;
use crate::dtype::{Output, Values, typed};
use crate::generator::ADDRESSES;
use crate::math::Real;
use crate::method::Joint;
use crate::parameter::Contents;
use crate::{Element, Error, Result, Stream};

/// Where a row of the output is drawn from.
#[derive(Clone, Copy)]
pub(crate) struct RowPlace {
    pub(crate) stream: Stream,
    /// The row's number in the stream.
    pub(crate) address: u64,
    /// The number of its row of logits.
    pub(crate) source: usize,
}

/// A way to draw the samples of one row.
pub(crate) trait RowSampler {
    /// What is kept from row to row.
    type Memory<F: Real>;

    fn start<F: Real>(samples: usize) -> Self::Memory<F>;

    /// Runs once for a row of logits, however many rows of the output follow that it is broadcast to.
    fn prepare<F: Real>(
        memory: &mut Self::Memory<F>,
        arguments: &Arguments,
        logits: &[F],
        row: usize,
    ) -> Result<()>;

    fn draw<F: Real>(
        memory: &mut Self::Memory<F>,
        arguments: &Arguments,
        place: RowPlace,
        logits: &[F],
        out: Output,
    ) -> Result<()>;

    /// Whether a row's samples all differ. It also checks that row's settings.
    fn is_distinct(arguments: &Arguments, row: usize) -> Result<bool>;
}

/// What `S` gives without noise: the likeliest class, or the likeliest few if samples must differ.
struct Likeliest<S>(PhantomData<S>);

impl<S: RowSampler> RowSampler for Likeliest<S> {
    /// The classes that a row gives.
    type Memory<F: Real> = Vec<i64>;

    fn start<F: Real>(_: usize) -> Vec<i64> {
        Vec::new()
    }

    fn prepare<F: Real>(
        classes: &mut Vec<i64>,
        arguments: &Arguments,
        logits: &[F],
        row: usize,
    ) -> Result<()> {
        let (largest, samples) = (peak(logits, row)?, arguments.unit_len());
        classes.clear();
        if !S::is_distinct(arguments, row)? {
            let first = logits.iter().position(|&logit| logit == largest);
            classes.resize(samples, first.expect("the peak is a logit") as i64);
            return Ok(());
        }
        let logit = |class: &i64| logits[*class as usize].to_f64() + 0.0;
        classes.extend((0..logits.len() as i64).filter(|class| logit(class) > f64::NEG_INFINITY));
        keep_best(classes, samples, row, |a, b| logit(b).total_cmp(&logit(a)).then(a.cmp(b)))
    }

    fn draw<F: Real>(
        classes: &mut Vec<i64>,
        _: &Arguments,
        _: RowPlace,
        _: &[F],
        out: Output,
    ) -> Result<()> {
        out.store_fitting(classes);
        Ok(())
    }

    fn is_distinct(arguments: &Arguments, row: usize) -> Result<bool> {
        S::is_distinct(arguments, row)
    }
}

/// The method that draws each row by `S`.
pub(crate) struct Rows<S>(PhantomData<S>);

fn classes(arguments: &Arguments) -> usize {
    *arguments.parameter(0).shape().last().expect("logits have an axis")
}

impl<S: RowSampler> Joint for Rows<S> {
    type Prepared = ();

    fn check(stream: Stream, arguments: &Arguments, len: usize) -> Result<()> {
        let (classes, samples) = (classes(arguments), arguments.unit_len());
        let end = stream.offset / samples as u64 + (len / samples) as u64;
        if end.max(samples as u64).max(classes as u64) > u32::MAX.into()
            || end * classes as u64 > ADDRESSES
        {
            return Err(Error::Shape(
                "rows, samples and classes must each be below 2^32, and logits at most 2^48".into(),
            ));
        }
        arguments.check_type_holds(classes.saturating_sub(1))
    }

    fn prepare(_: Stream, _: &Arguments, _: usize) -> Result<()> {
        Ok(())
    }

    fn fill(stream: Stream, arguments: &Arguments, (): (), out: Output) -> Result<()> {
        Self::fill_from_any_type(stream, arguments, out)
    }

    fn noiseless(arguments: &Arguments, out: Output) -> Result<()> {
        Rows::<Likeliest<S>>::fill_from_any_type(Stream::new(0), arguments, out)
    }
}

impl<S: RowSampler> Rows<S> {
    fn fill_from_any_type(stream: Stream, arguments: &Arguments, out: Output) -> Result<()> {
        let Contents::Tensor(logits) = &arguments.parameter(0).contents else {
            unreachable!("logits have an axis")
        };
        match logits {
            Values::F32(logits) => Self::fill_rows(stream, arguments, out, logits, |row, _| row),
            Values::F64(logits) => Self::fill_rows(stream, arguments, out, logits, |row, _| row),
            other => typed!(Values, other, |logits| Self::fill_rows(
                stream, arguments, out, logits, widened
            )),
        }
    }

    /// `as_reals` gives a row of logits as floats, in the scratch memory if it must convert them.
    fn fill_rows<T, F: Real>(
        stream: Stream,
        arguments: &Arguments,
        mut out: Output,
        logits: &[T],
        as_reals: for<'r> fn(&'r [T], &'r mut Vec<F>) -> &'r [F],
    ) -> Result<()> {
        let (classes, samples) = (classes(arguments), arguments.unit_len());
        let logits_shape = arguments.parameter(0).shape();
        let given_rows = &logits_shape[..logits_shape.len() - 1];
        let output_rows = arguments.rule.split(arguments.shape).0;
        let source_of =
            |done: usize| source_offset(given_rows, output_rows, arguments.start / samples + done);
        let (mut memory, mut scratch) = (S::start::<F>(samples), Vec::new());
        let (mut done, count) = (0, out.len() / samples);
        while done < count {
            let source = source_of(done);
            let row = as_reals(&logits[source * classes..][..classes], &mut scratch);
            S::prepare(&mut memory, arguments, row, source)?;
            while done < count && source_of(done) == source {
                let place = RowPlace {
                    stream,
                    address: stream.offset / samples as u64 + done as u64,
                    source,
                };
                S::draw(&mut memory, arguments, place, row, out.part(done * samples, samples))?;
                done += 1;
            }
        }
        Ok(())
    }
}

fn widened<'r, T: Element>(row: &'r [T], scratch: &'r mut Vec<f64>) -> &'r [f64] {
    scratch.clear();
    scratch.extend(row.iter().map(|logit| logit.real()));
    scratch
}
