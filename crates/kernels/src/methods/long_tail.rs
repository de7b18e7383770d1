//! The methods of the long tail: distributions that `rand_distr` samples, each element from the
//! words at its own address.

use std::marker::PhantomData;

use rand::distr::Distribution;

use crate::arguments::Arguments;
use crate::batch::{Batch, Column, Constants};
use crate::dtype::Output;
use crate::math::Real;
use crate::method::{Continuous, Discrete};
use crate::table::Table;
use crate::{DType, Result};

/// A `rand_distr` distribution with `N` parameters, whose values are `f64` or `i128`.
pub(crate) trait RandLaw<T, const N: usize> {
    /// Refuses parameters that lie in their domains and still make no law.
    fn check(_: &Batch, _: &Arguments, _parameters: &Constants<f64, N>) -> Result<()> {
        Ok(())
    }

    /// The law of checked parameters. `None` means that the domains or `check` let too much pass.
    fn law(parameters: [f64; N]) -> Option<impl Distribution<T>>;

    /// What the law gives without noise.
    fn noiseless(parameters: [f64; N]) -> T;
}

/// The method that samples the law `L`.
pub(crate) struct ByRand<L, const N: usize>(PhantomData<L>);

/// The value of each live lane.
fn sample<L: RandLaw<T, N>, T, const N: usize>(
    batch: &Batch,
    parameters: &Constants<f64, N>,
) -> impl Iterator<Item = (usize, T)> {
    let law_at = |lane| L::law(parameters.lane(lane)).expect("the parameters were checked");
    let mut law = law_at(batch.live.start);
    batch.live.clone().map(move |lane| {
        if matches!(parameters, Constants::PerLane(_)) {
            law = law_at(lane);
        }
        (lane, law.sample(&mut batch.element_rng(lane)))
    })
}

/// A continuous law is sampled in `f64`, and then rounded.
impl<L: RandLaw<f64, N>, F: Real, const N: usize> Continuous<F, N> for ByRand<L, N> {
    type Prepared = Constants<f64, N>;

    fn check(batch: &Batch, arguments: &Arguments, parameters: &Constants<f64, N>) -> Result<()> {
        L::check(batch, arguments, parameters)
    }

    fn prepare(_: &Batch, parameters: Constants<f64, N>, _: DType) -> Self::Prepared {
        parameters
    }

    fn fill(batch: &Batch, parameters: &Self::Prepared, out: &mut Column<F>) {
        for (lane, value) in sample::<L, f64, N>(batch, parameters) {
            out[lane] = F::of(value).saturated();
        }
    }

    fn noiseless(parameters: [f64; N]) -> f64 {
        L::noiseless(parameters)
    }
}

impl<L: RandLaw<i128, N>, const N: usize> Discrete for ByRand<L, N> {
    type Parameters = Constants<f64, N>;
    type Prepared = Constants<f64, N>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        let parameters = arguments.reals(batch)?;
        L::check(batch, arguments, &parameters)?;
        Ok(parameters)
    }

    fn prepare(_: &Batch, parameters: Self::Parameters) -> Self::Prepared {
        parameters
    }

    fn fill(
        batch: &Batch,
        parameters: &Self::Prepared,
        _: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        out.store_wholes(sample::<L, i128, N>(batch, parameters).map(|(_, value)| value))
    }

    fn noiseless(parameters: &Self::Parameters, lane: usize) -> i128 {
        L::noiseless(parameters.lane(lane))
    }
}
