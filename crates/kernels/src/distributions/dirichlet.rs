use super::prelude::*;
use crate::batch::BATCH;
use crate::broadcast::source_offset;
use crate::error::try_vec;
use crate::math::exp;
use crate::methods::marsaglia_tsang::{centre, factors, prepare};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "dirichlet",
    summary: "Rows along the last axis that sum to 1",
    parameters: &[ParameterInfo::new("alpha", Domain::NON_NEGATIVE)],
    support: Support::Continuous,
    core: OutputCore::Row,
    method: Method::joint::<Dirichlet>(),
};

/// The Dirichlet distribution along the last axis, with density ∝ ∏ x_i^(`alpha`_i - 1).
///
/// A row is gamma variates over their sum, computed in `f64` for every output type. The tiny
/// factors of a small `alpha` are scaled by the row's largest, so a row never underflows as a
/// whole. A class whose `alpha` is 0 gets 0, and a row of zeros is refused. Any other `alpha` below
/// 1e-300 counts as 1e-300.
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

/// Every variate is multiplied by this, which keeps a row's sum finite.
const SHRINK: f64 = 1.0 / (1u64 << 56) as f64;

struct Dirichlet;

/// Gamma variates as `size * exp(power)`, for some whole rows. The power of a small `alpha` is far
/// below what `exp` can give, so it stays apart until the row's largest is known.
struct Gammas {
    sizes: Vec<f64>,
    powers: Vec<f64>,
}

impl Joint for Dirichlet {
    type Prepared = Gammas;

    fn prepare(_: Stream, arguments: &Arguments, len: usize) -> Result<Gammas> {
        let group = BATCH.next_multiple_of(arguments.unit_len()).min(len);
        Ok(Gammas { sizes: try_vec(0.0, group)?, powers: try_vec(0.0, group)? })
    }

    fn fill(
        stream: Stream,
        arguments: &Arguments,
        mut gammas: Gammas,
        mut out: Output,
    ) -> Result<()> {
        let group = gammas.sizes.len();
        for done in (0..out.len()).step_by(group) {
            let (arguments, len) = (arguments.skipping(done), group.min(out.len() - done));
            gammas.sizes.truncate(len);
            gammas.powers.truncate(len);
            gammas.draw(stream.with_offset(stream.offset + done as u64), &arguments)?;
            gammas.normalise(&arguments)?;
            out.part(done, len).store_doubles(&gammas.sizes);
        }
        Ok(())
    }

    fn noiseless(arguments: &Arguments, mut out: Output) -> Result<()> {
        let (classes, given) = (arguments.unit_len(), arguments.parameter(0).shape());
        let mut row = Gammas { sizes: try_vec(0.0, classes)?, powers: try_vec(0.0, classes)? };
        for done in (0..out.len()).step_by(classes) {
            let arguments = arguments.skipping(done);
            for (index, size) in (arguments.start..).zip(&mut row.sizes) {
                *size = arguments.real(0, source_offset(given, arguments.shape, index))?;
            }
            let largest = row.sizes.iter().copied().fold(0.0, f64::greater);
            row.sizes.iter_mut().for_each(|size| *size = size.abs() / largest);
            row.powers.fill(select(largest > 0.0, 0.0, f64::NEG_INFINITY));
            row.normalise(&arguments)?;
            out.part(done, classes).store_doubles(&row.sizes);
        }
        Ok(())
    }
}

impl Gammas {
    fn draw(&mut self, stream: Stream, arguments: &Arguments) -> Result<()> {
        for (done, batch) in Batch::cover(stream, stream.offset, self.sizes.len()) {
            let alphas = arguments.skipping(done).reals::<1>(&batch)?;
            let constants = per_lane!(batch.derive(&alphas, |[alpha]| prepare(alpha)));
            let (factors, exponentials) =
                (factors::<f64, 0>(&batch, &constants), batch.exponentials::<f64>(2));
            let sizes =
                lanes!(batch, &alphas, |lane, [alpha]| centre(alpha) * SHRINK * factors[lane]);
            let powers = lanes!(batch, &alphas, |lane, [alpha]| {
                let small = -exponentials[lane] / alpha.greater(1e-300);
                select(alpha == 0.0, f64::NEG_INFINITY, select(alpha < 1.0, small, 0.0))
            });
            self.sizes[done..][..batch.live.len()].copy_from_slice(&sizes[batch.live.clone()]);
            self.powers[done..][..batch.live.len()].copy_from_slice(&powers[batch.live.clone()]);
        }
        Ok(())
    }

    /// Replaces each size by its variate's share of the row's sum.
    fn normalise(&mut self, arguments: &Arguments) -> Result<()> {
        let classes = arguments.unit_len();
        for (index, row) in self.powers.chunks_mut(classes).enumerate() {
            let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::greater);
            if largest == f64::NEG_INFINITY {
                let first = arguments.start + index * classes;
                let offset = source_offset(arguments.parameter(0).shape(), arguments.shape, first);
                return Err(arguments.refuse_at(0, offset, "its whole row is 0".into()));
            }
            row.iter_mut().for_each(|power| *power -= largest);
        }
        map_slice!(&mut self.sizes[..], &self.powers, |size, power| size * exp(power));
        for row in self.sizes.chunks_mut(classes) {
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|size| *size /= sum);
        }
        Ok(())
    }
}
