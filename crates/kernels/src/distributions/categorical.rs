use super::prelude::*;
use crate::Element;
use crate::broadcast::source_offset;
use crate::dtype::{Values, typed};
use crate::generator::ADDRESSES;
use crate::methods::logits::{Race, Weights};
use crate::parameter::Contents;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "categorical",
    summary: "Class indices, with probabilities softmax(logits)",
    parameters: &[
        ParameterInfo::new("logits", Domain::EXTENDED).with_role(Role::Classes),
        ParameterInfo::new("replacement", Domain::whole(0.0, 1.0, "true or false"))
            .or(1.0)
            .with_role(Role::Flag),
    ],
    support: Support::Discrete,
    method: Method::Units(Unit::Row, draw),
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

fn draw(stream: Stream, arguments: &Arguments, out: Output) -> Result<()> {
    let Contents::Tensor(logits) = &arguments.parameter(0).contents else {
        unreachable!("logits have an axis")
    };
    match logits {
        Values::F32(logits) => draw_rows(stream, arguments, out, logits, |row, _| row),
        Values::F64(logits) => draw_rows(stream, arguments, out, logits, |row, _| row),
        other => typed!(Values, other, |logits| draw_rows(stream, arguments, out, logits, widened)),
    }
}

fn widened<'r, T: Element>(row: &'r [T], scratch: &'r mut Vec<f64>) -> &'r [f64] {
    scratch.clear();
    scratch.extend(row.iter().map(|logit| logit.real()));
    scratch
}

fn draw_rows<T, F: Real>(
    stream: Stream,
    arguments: &Arguments,
    mut out: Output,
    logits: &[T],
    as_reals: for<'r> fn(&'r [T], &'r mut Vec<F>) -> &'r [F],
) -> Result<()> {
    let (&classes, given_rows) =
        arguments.parameter(0).shape().split_last().expect("logits have an axis");
    let (rows, samples) =
        (arguments.sampler.rows(arguments.shape), arguments.sampler.unit_len(arguments.shape));
    let (first_row, rows_before) = (arguments.start / samples, stream.offset / samples as u64);
    let end_row = rows_before + (out.len() / samples) as u64;
    if end_row.max(samples as u64).max(classes as u64) > u32::MAX.into()
        || end_row * classes as u64 > ADDRESSES
    {
        return Err(Error::Shape(
            "rows, samples and classes must each be below 2^32, and logits at most 2^48".into(),
        ));
    }
    out.dtype().check_holds(classes.saturating_sub(1) as i128)?;

    let replacement = arguments.setting(1)? == 1;
    let (mut scratch, mut weights, mut race) = (Vec::new(), Weights::new(samples), Race::default());
    let mut weighed = None;
    for done in 0..out.len() / samples {
        let source = source_offset(given_rows, rows, first_row + done);
        let row = as_reals(&logits[source * classes..][..classes], &mut scratch);
        let (address, out) = (rows_before + done as u64, out.part(done * samples, samples));
        if !replacement {
            race.run(stream, address, row, source, out)?;
            continue;
        }
        if weighed.replace(source) != Some(source) {
            weights.weigh(row, source)?;
        }
        weights.draw(stream, address, row, out);
    }
    Ok(())
}
