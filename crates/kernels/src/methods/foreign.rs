//! Distributions that `rand_distr` samples, on each element's own words.

use std::fmt::Display;

use rand::distr::Distribution;

use crate::Result;
use crate::arguments::Arguments;
use crate::batch::{Batch, Column, Constants, Lanes};
use crate::dtype::Output;
use crate::math::Real;

/// Samples the law that `build` makes of the parameters. Its refusal is laid to the first one.
fn draw<L: Distribution<T>, T, E: Display, const N: usize>(
    batch: &Batch,
    arguments: &Arguments,
    build: impl Fn([f64; N]) -> Result<L, E>,
    mut store: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    let parameters = arguments.reals::<N>(batch)?;
    let law_at = |lane| {
        build(parameters.lane(lane))
            .map_err(|error| arguments.refuse(batch, 0, lane, error.to_string()))
    };
    let mut law = law_at(batch.live.start)?;
    for lane in batch.live.clone() {
        if matches!(parameters, Constants::PerLane(_)) {
            law = law_at(lane)?;
        }
        store(lane, law.sample(&mut batch.element_rng(lane)))?;
    }
    Ok(())
}

/// A continuous law, sampled in `f64` and rounded.
pub(crate) fn reals<F: Real, L: Distribution<f64>, E: Display, const N: usize>(
    batch: &Batch,
    arguments: &Arguments,
    out: &mut Column<F>,
    build: impl Fn([f64; N]) -> Result<L, E>,
) -> Result<()> {
    draw(batch, arguments, build, |lane, value: f64| {
        out[lane] = F::of(value).saturated();
        Ok(())
    })
}

/// A discrete law.
pub(crate) fn wholes<L: Distribution<i128>, E: Display, const N: usize>(
    batch: &Batch,
    arguments: &Arguments,
    out: Output,
    build: impl Fn([f64; N]) -> Result<L, E>,
) -> Result<()> {
    let mut values = Lanes::new();
    draw(batch, arguments, build, |lane, value: i128| {
        values[lane] = value as i64;
        arguments.dtype.map_or(Ok(()), |dtype| dtype.check_holds(value))
    })?;
    out.store_fitting(&values[batch.live.clone()]);
    Ok(())
}
