//! The method of a continuous law that is drawn in `f64` for every output type, and then rounded.

use std::marker::PhantomData;

use crate::DType;
use crate::batch::{Batch, Column, Constants, Lanes};
use crate::math::Real;
use crate::method::Continuous;

/// A law with `N` parameters that any values of their domains suit.
pub(crate) trait DoubleLaw<const N: usize> {
    /// One value per lane, which may be infinite.
    fn draw(batch: &Batch, parameters: &Constants<f64, N>) -> Lanes<f64>;

    /// The mean, or the median where there is no finite mean.
    fn noiseless(parameters: [f64; N]) -> f64;
}

/// The method that samples the law `L`.
pub(crate) struct InDoubles<L, const N: usize>(PhantomData<L>);

impl<L: DoubleLaw<N>, F: Real, const N: usize> Continuous<F, N> for InDoubles<L, N> {
    type Prepared = Constants<f64, N>;

    fn prepare(_: &Batch, parameters: Constants<f64, N>, _: DType) -> Self::Prepared {
        parameters
    }

    fn fill(batch: &Batch, parameters: &Self::Prepared, out: &mut Column<F>) {
        round(batch, &L::draw(batch, parameters), out);
    }

    fn noiseless(parameters: [f64; N]) -> f64 {
        L::noiseless(parameters)
    }
}

fn round<F: Real>(batch: &Batch, values: &Column<f64>, out: &mut Column<F>) {
    pass!(batch, out, |lane| F::of(values[lane]).saturated());
}
