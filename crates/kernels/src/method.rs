//! How a distribution is sampled. Every method has three steps:
//!
//! 1. `check` refuses parameters that lie in their domains but do not go together, or that the
//!    output type cannot serve.
//! 2. `prepare` computes the method's constants from the parameters.
//! 3. `fill` draws the values.
//!
//! `noiseless` takes the place of the last two steps when a sampler is told to give no noise.
//!
//! A distribution implements one of the three traits here, by what it gives. [`Method`] runs the
//! steps, and hides which trait that was.

use crate::arguments::{Arguments, Precomputed};
use crate::batch::{Batch, Column, Constants, Lanes, Start};
use crate::dtype::Output;
use crate::math::Real;
use crate::table::Table;
use crate::{DType, Number, Parameter, Result, Stream};

/// A method for real values that are drawn one by one, from `N` parameters. It computes in `F`:
/// in `f64` for an `f64` output, and else in `f32`. The steps run once per batch.
pub(crate) trait Continuous<F: Real, const N: usize> {
    /// What `fill` finds in its output, and transforms there. This suits a cheap method: the processor
    /// fetches the output's memory while the generator computes.
    const START: Option<Start> = None;

    type Prepared;

    fn check(_: &Batch, _: &Arguments, _parameters: &Constants<f64, N>) -> Result<()> {
        Ok(())
    }

    fn prepare(batch: &Batch, parameters: Constants<f64, N>, dtype: DType) -> Self::Prepared;

    fn fill(batch: &Batch, prepared: &Self::Prepared, out: &mut Column<F>);

    /// The mean, or the median where there is no finite mean.
    fn noiseless(parameters: [f64; N]) -> f64;
}

/// A method for whole numbers that are drawn one by one. The steps run once per batch.
pub(crate) trait Discrete {
    type Parameters;
    type Prepared;

    /// Reads the parameters too, since some methods need them as exact integers.
    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters>;

    fn prepare(batch: &Batch, parameters: Self::Parameters) -> Self::Prepared;

    /// The part of `prepare` that runs once per sampler, if all its parameters are scalars.
    fn prepare_table(_parameters: &[Number]) -> Option<Table> {
        None
    }

    /// Fails on a value that the output type cannot hold.
    fn fill(
        batch: &Batch,
        prepared: &Self::Prepared,
        table: Option<&Table>,
        out: Output,
    ) -> Result<()>;

    /// A lane's likeliest value, and the lowest of several.
    fn noiseless(parameters: &Self::Parameters, lane: usize) -> i128;
}

/// A method for units of values that are drawn together, such as rows. The steps run once for a
/// range of whole units, which has `len` elements and starts at the stream's offset.
pub(crate) trait Joint {
    type Prepared;

    fn check(_: Stream, _: &Arguments, _len: usize) -> Result<()> {
        Ok(())
    }

    /// The part of `prepare` that runs once per sampler, before the output's shape is known.
    fn precompute(_: &Arguments) -> Result<Option<Precomputed>> {
        Ok(None)
    }

    fn prepare(stream: Stream, arguments: &Arguments, len: usize) -> Result<Self::Prepared>;

    /// Fails on a bad row of a tensor parameter, which is only found when it is read.
    fn fill(
        stream: Stream,
        arguments: &Arguments,
        prepared: Self::Prepared,
        out: Output,
    ) -> Result<()>;

    /// Gives each unit its mean, or its likeliest value.
    fn noiseless(arguments: &Arguments, out: Output) -> Result<()>;
}

type Run = fn(Stream, &Arguments, Output) -> Result<()>;
type RunBatch = fn(&Batch, &Arguments, Output) -> Result<()>;

/// A method, as a sampler calls it.
pub(crate) struct Method {
    /// Runs `check` alone, on parameters that are all scalars.
    pub(crate) check_scalars: fn(&Arguments) -> Result<()>,
    pub(crate) precompute: fn(&Arguments) -> Result<Option<Precomputed>>,
    /// Runs all three steps for whole units, of which the first has the stream's offset.
    pub(crate) run: Run,
    /// Runs `check` and `noiseless` in the same way.
    pub(crate) run_noiseless: Run,
    /// Runs all three steps for one batch, if the values are drawn one by one.
    pub(crate) run_batch: Option<RunBatch>,
    /// Unless the method starts from nothing, this runs the steps for one full batch of `f32` or `f64`
    /// that holds its start already.
    pub(crate) run_started: Option<(Start, RunBatch)>,
}

impl Method {
    pub(crate) const fn continuous<M, const N: usize>() -> Method
    where
        M: Continuous<f32, N> + Continuous<f64, N>,
    {
        Method {
            check_scalars: |arguments| match arguments.float_type() {
                DType::F64 => check_continuous::<M, f64, N>(&Batch::empty(), arguments).map(drop),
                _ => check_continuous::<M, f32, N>(&Batch::empty(), arguments).map(drop),
            },
            precompute: |_| Ok(None),
            run: |stream, arguments, out| {
                for_each_batch(stream, arguments, out, |batch, arguments, out| {
                    run_continuous::<M, N>(batch, arguments, out, false)
                })
            },
            run_noiseless: |stream, arguments, out| {
                for_each_batch(stream, arguments, out, |batch, arguments, out| {
                    let parameters = match out {
                        Output::F64(_) => check_continuous::<M, f64, N>(batch, arguments),
                        _ => check_continuous::<M, f32, N>(batch, arguments),
                    }?;
                    store_means(batch, &parameters, <M as Continuous<f64, N>>::noiseless, out);
                    Ok(())
                })
            },
            run_batch: Some(|batch, arguments, out| {
                run_continuous::<M, N>(batch, arguments, out, false)
            }),
            run_started: match <M as Continuous<f32, N>>::START {
                Some(start) => Some((start, |batch, arguments, out| {
                    run_continuous::<M, N>(batch, arguments, out, true)
                })),
                None => None,
            },
        }
    }

    pub(crate) const fn discrete<M: Discrete>() -> Method {
        Method {
            check_scalars: |arguments| M::check(&Batch::empty(), arguments).map(drop),
            precompute: |arguments| {
                let numbers: Option<Vec<_>> =
                    arguments.rule.parameters.iter().map(Parameter::as_number).collect();
                Ok(numbers.and_then(|numbers| M::prepare_table(&numbers)).map(Precomputed::Table))
            },
            run_batch: Some(run_discrete::<M>),
            run_started: None,
            run: |stream, arguments, out| for_each_batch(stream, arguments, out, run_discrete::<M>),
            run_noiseless: |stream, arguments, out| {
                for_each_batch(stream, arguments, out, |batch, arguments, out| {
                    let parameters = M::check(batch, arguments)?;
                    out.store_wholes(batch.live.clone().map(|lane| M::noiseless(&parameters, lane)))
                })
            },
        }
    }

    pub(crate) const fn joint<M: Joint>() -> Method {
        Method {
            // Its checks need the output's shape.
            check_scalars: |_| Ok(()),
            run_batch: None,
            run_started: None,
            precompute: M::precompute,
            run: |stream, arguments, out| {
                M::check(stream, arguments, out.len())?;
                M::fill(stream, arguments, M::prepare(stream, arguments, out.len())?, out)
            },
            run_noiseless: |stream, arguments, out| {
                M::check(stream, arguments, out.len())?;
                M::noiseless(arguments, out)
            },
        }
    }
}

#[inline(always)]
fn for_each_batch(
    stream: Stream,
    arguments: &Arguments,
    mut out: Output,
    run: impl Fn(&Batch, &Arguments, Output) -> Result<()>,
) -> Result<()> {
    for (done, batch) in Batch::cover(stream, stream.offset, out.len()) {
        run(&batch, &arguments.skipping(done), out.part(done, batch.live.len()))?;
    }
    Ok(())
}

fn run_discrete<M: Discrete>(batch: &Batch, arguments: &Arguments, out: Output) -> Result<()> {
    let prepared = M::prepare(batch, M::check(batch, arguments)?);
    let table = match arguments.precomputed {
        Some(Precomputed::Table(table)) => Some(table),
        _ => None,
    };
    M::fill(batch, &prepared, table, out)
}

fn check_continuous<M: Continuous<F, N>, F: Real, const N: usize>(
    batch: &Batch,
    arguments: &Arguments,
) -> Result<Constants<f64, N>> {
    let parameters = arguments.reals(batch)?;
    M::check(batch, arguments, &parameters)?;
    Ok(parameters)
}

/// A mean may be costly, so it is computed anew only where the parameters change.
fn store_means<const N: usize>(
    batch: &Batch,
    parameters: &Constants<f64, N>,
    mean_of: fn([f64; N]) -> f64,
    out: Output,
) {
    let (mut means, mut previous) = (Lanes::new(), None);
    for lane in batch.live.clone() {
        let own = parameters.lane(lane);
        let is_repeated = previous.replace(own.map(f64::to_bits)) == Some(own.map(f64::to_bits));
        means[lane] = if is_repeated { means[lane - 1] } else { mean_of(own) };
    }
    out.store_doubles(&means[batch.live.clone()]);
}

fn run_continuous<M, const N: usize>(
    batch: &Batch,
    arguments: &Arguments,
    out: Output,
    is_started: bool,
) -> Result<()>
where
    M: Continuous<f32, N> + Continuous<f64, N>,
{
    match out {
        Output::F64(out) => {
            fill_slice(batch, out, |out| steps::<M, f64, N>(batch, arguments, out, is_started))
        }
        Output::F32(out) => {
            fill_slice(batch, out, |out| steps::<M, f32, N>(batch, arguments, out, is_started))
        }
        sixteen_bits => {
            let mut singles = Lanes::new();
            steps::<M, f32, N>(batch, arguments, &mut singles, false)?;
            sixteen_bits.store_singles(&mut singles[batch.live.clone()]);
            Ok(())
        }
    }
}

fn steps<M: Continuous<F, N>, F: Real, const N: usize>(
    batch: &Batch,
    arguments: &Arguments,
    out: &mut Column<F>,
    is_started: bool,
) -> Result<()> {
    let parameters = check_continuous::<M, F, N>(batch, arguments)?;
    match M::START.filter(|_| !is_started) {
        Some(Start::Words) => batch.fill_words(0, out),
        Some(Start::Units) => batch.fill_units(out),
        None => (),
    }
    M::fill(batch, &M::prepare(batch, parameters, arguments.float_type()), out);
    Ok(())
}

/// A full batch is written straight to the output. A shorter one goes through a column of its own,
/// because passes write the padding too.
fn fill_slice<F: Real>(
    batch: &Batch,
    out: &mut [F],
    fill: impl Fn(&mut Column<F>) -> Result<()>,
) -> Result<()> {
    if let Ok(full) = <&mut Column<F>>::try_from(&mut *out) {
        return fill(full);
    }
    let mut column = Lanes::new();
    fill(&mut column)?;
    out.copy_from_slice(&column[batch.live.clone()]);
    Ok(())
}
