use super::prelude::*;
use crate::batch::BATCH;
use crate::error::try_vec;
use crate::math::exp;
use crate::methods::marsaglia_tsang::{centre, factors, prepare};
use crate::simd::vectorised;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "dirichlet",
    summary: "Rows along the last axis that sum to 1",
    parameters: &[ParameterInfo::new("alpha", Domain::POSITIVE)],
    support: Support::Continuous,
    method: Method::Units(Unit::Row, draw),
};

/// The Dirichlet distribution along the last axis, with density ∝ ∏ x_i^(`alpha`_i - 1).
///
/// A row is gamma variates over their sum, computed in `f64` for every output type. The tiny
/// factors of a small `alpha` are scaled by the row's largest, so a row never underflows as a
/// whole. An `alpha` below 1e-300 counts as 1e-300.
///
/// ```
/// # use tract_random_kernels::distributions::dirichlet;
/// let x = dirichlet(&[0.5, 1.0, 2.0])?.sample::<f64>(42, &[5, 3])?;
/// assert!(x.rows().into_iter().all(|row| (row.sum() - 1.0).abs() < 1e-15));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn dirichlet<'a>(alpha: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [alpha.into()])
}

/// Keeps a row's sum finite.
const SHRINK: f64 = 1.0 / (1u64 << 56) as f64;

fn draw(stream: Stream, arguments: &Arguments, mut out: Output) -> Result<()> {
    let classes = arguments.sampler.unit_len(arguments.shape);
    let group = BATCH.next_multiple_of(classes).min(out.len());
    let (mut sizes, mut powers) = (try_vec(0.0, group)?, try_vec(0.0, group)?);
    for done in (0..out.len()).step_by(group) {
        let (start, len) = (arguments.start + done, group.min(out.len() - done));
        for (at, batch) in Batch::cover(stream, stream.offset + done as u64, len) {
            let alphas = Arguments { start: start + at, ..*arguments }.reals::<1>(&batch)?;
            let factors = factors::<f64, 0>(
                &batch,
                &per_lane!(batch.derive(&alphas, |[alpha]| prepare(alpha))),
            );
            let energies = batch.exponentials::<f64>(2);
            let size =
                lanes!(batch, &alphas, |lane, [alpha]| centre(alpha) * SHRINK * factors[lane]);
            let power = lanes!(batch, &alphas, |lane, [alpha]| select(
                alpha < 1.0,
                -energies[lane] / alpha.greater(1e-300),
                0.0
            ));
            sizes[at..][..batch.live.len()].copy_from_slice(&size[batch.live.clone()]);
            powers[at..][..batch.live.len()].copy_from_slice(&power[batch.live.clone()]);
        }
        normalise(&mut sizes[..len], &mut powers[..len], classes);
        match out.part(done, len) {
            Output::F64(out) => out.copy_from_slice(&sizes[..len]),
            out => out.store_singles(
                &mut sizes[..len].iter().map(|&size| size as f32).collect::<Vec<_>>(),
            ),
        }
    }
    Ok(())
}

/// Replaces each row of `sizes` by `size exp(power)` over the row's sum.
fn normalise(sizes: &mut [f64], powers: &mut [f64], classes: usize) {
    for row in powers.chunks_mut(classes) {
        let largest = row.iter().fold(f64::MIN, |largest, &power| largest.greater(power));
        row.iter_mut().for_each(|power| *power -= largest);
    }
    vectorised(
        sizes,
        #[inline(always)]
        |sizes| {
            for (size, &power) in sizes.iter_mut().zip(&*powers) {
                *size *= exp(power);
            }
        },
    );
    for row in sizes.chunks_mut(classes) {
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|size| *size /= sum);
    }
}
