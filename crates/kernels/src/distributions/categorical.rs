use super::prelude::*;
use crate::Element;
use crate::broadcast::source_offset;
use crate::dtype::{Values, typed};
use crate::generator::ADDRESSES;
use crate::methods::logits::{CumulativeWeights, GumbelTopK};
use crate::parameter::Contents;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "categorical",
    summary: "Class indices, with probabilities softmax(logits)",
    parameters: &[
        ParameterInfo::new("logits", Domain::EXTENDED)
            .with_role(Role::Classes)
            .with_core(&["classes"]),
        ParameterInfo::new("replacement", Domain::whole(0.0, 1.0, "true or false"))
            .with_default(1.0)
            .with_role(Role::Flag),
    ],
    support: Support::Discrete,
    core: OutputCore::Samples,
    method: Method::joint::<Categorical>(),
};

/// Indices into the last axis of `logits`, with probabilities softmax(`logits`).
///
/// The output's last axis counts a row's samples, and the other axes of `logits` are broadcast to
/// the rest. If `logits` has one axis more than the output, each row gives one sample. Fewer
/// samples are a prefix of more.
///
/// A logit of -∞ is never drawn, and those of +∞ share all the probability. A row that holds NaN,
/// or too few classes to draw, is refused. With `replacement`, a row costs one pass plus a search
/// per sample. Without, the samples are the largest Gumbel-perturbed logits (Kool, van Hoof and
/// Welling, "Stochastic beams and where to find them", 2019).
///
/// ```
/// # use tract_random_kernels::distributions::categorical;
/// let x = categorical(&[0.0, f32::NEG_INFINITY, 900.0], false)?.sample::<i64>(42, &[2])?;
/// assert_eq!(x.as_slice().unwrap(), [2, 0]);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn categorical<'a>(logits: impl Into<Parameter<'a>>, replacement: bool) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [logits.into(), replacement.into()])
}

struct Categorical;

/// The rows that one call draws.
struct Rows {
    classes: usize,
    samples: usize,
    /// The number of the first row in the output, and in the stream.
    first: usize,
    first_address: u64,
    count: usize,
}

impl Rows {
    fn of(stream: Stream, arguments: &Arguments, len: usize) -> Rows {
        let samples = arguments.unit_len();
        Rows {
            classes: *arguments.parameter(0).shape().last().expect("logits have an axis"),
            samples,
            first: arguments.start / samples,
            first_address: stream.offset / samples as u64,
            count: len / samples,
        }
    }
}

impl Joint for Categorical {
    type Prepared = Rows;

    fn check(stream: Stream, arguments: &Arguments, len: usize) -> Result<()> {
        let Rows { classes, samples, first_address, count, .. } = Rows::of(stream, arguments, len);
        let end = first_address + count as u64;
        if end.max(samples as u64).max(classes as u64) > u32::MAX.into()
            || end * classes as u64 > ADDRESSES
        {
            return Err(Error::Shape(
                "rows, samples and classes must each be below 2^32, and logits at most 2^48".into(),
            ));
        }
        arguments.check_type_holds(classes.saturating_sub(1))
    }

    fn prepare(stream: Stream, arguments: &Arguments, len: usize) -> Result<Rows> {
        Ok(Rows::of(stream, arguments, len))
    }

    fn fill(stream: Stream, arguments: &Arguments, rows: Rows, out: Output) -> Result<()> {
        let Contents::Tensor(logits) = &arguments.parameter(0).contents else {
            unreachable!("logits have an axis")
        };
        match logits {
            Values::F32(logits) => fill_rows(stream, arguments, rows, out, logits, |row, _| row),
            Values::F64(logits) => fill_rows(stream, arguments, rows, out, logits, |row, _| row),
            other => typed!(Values, other, |logits| fill_rows(
                stream, arguments, rows, out, logits, widened
            )),
        }
    }
}

fn widened<'r, T: Element>(row: &'r [T], scratch: &'r mut Vec<f64>) -> &'r [f64] {
    scratch.clear();
    scratch.extend(row.iter().map(|logit| logit.real()));
    scratch
}

/// `as_reals` gives a row of logits as `f32` or `f64`, in the vector if it has to convert them.
fn fill_rows<T, F: Real>(
    stream: Stream,
    arguments: &Arguments,
    rows: Rows,
    mut out: Output,
    logits: &[T],
    as_reals: for<'r> fn(&'r [T], &'r mut Vec<F>) -> &'r [F],
) -> Result<()> {
    let Rows { classes, samples, .. } = rows;
    let logits_shape = arguments.parameter(0).shape();
    let given_rows = &logits_shape[..logits_shape.len() - 1];
    let output_rows = arguments.rule.split(arguments.shape).0;
    let replacement = arguments.whole_scalar(1)? == 1;
    let (mut weights, mut top_k) = (CumulativeWeights::new(samples), GumbelTopK::default());
    let (mut scratch, mut weighed) = (Vec::new(), None);
    for done in 0..rows.count {
        let source = source_offset(given_rows, output_rows, rows.first + done);
        let row = as_reals(&logits[source * classes..][..classes], &mut scratch);
        let (address, out) = (rows.first_address + done as u64, out.part(done * samples, samples));
        if !replacement {
            top_k.draw(stream, address, row, source, out)?;
            continue;
        }
        // A row of logits that is broadcast to many rows of the output is weighed once.
        if weighed.replace(source) != Some(source) {
            weights.weigh(row, source)?;
        }
        weights.draw(stream, address, row, out);
    }
    Ok(())
}
