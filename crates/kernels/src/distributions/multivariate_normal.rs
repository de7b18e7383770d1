use super::prelude::*;
use crate::arguments::Precomputed;
use crate::batch::BATCH;
use crate::error::try_vec;
use crate::methods::cholesky::{Cholesky, Fault};
use crate::simd::vectorised;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "multivariate_normal",
    summary: "Normal vectors along the last axis, with this covariance",
    parameters: &[
        ParameterInfo::new("mean", Domain::LOCATION)
            .with_role(Role::Classes)
            .with_core(&["components"]),
        ParameterInfo::new("cov", Domain::FINITE)
            .with_role(Role::Classes)
            .with_core(&["components", "components"]),
    ],
    support: Support::Continuous,
    core: OutputCore::Vector,
    method: Method::joint::<MultivariateNormal>(),
};

/// The normal distribution of vectors with this `mean` and the covariance `cov`, which may be singular.
///
/// The components lie along the last axis of `mean` and of the output, and along the last two of `cov`.
/// The other axes are broadcast to the output's rows. A row is `mean` + L z, computed in `f64`, where z is
/// standard normal and L is the Cholesky factor. Each matrix is factored once, when the sampler is made.
///
/// `cov` must be symmetric and positive semidefinite but for rounding: a correlation may be off by 1e-6,
/// or by 1e-3 if its type is `f32` and by 0.05 if it has 16 bits.
///
/// ```
/// # use tract_random_kernels::distributions::multivariate_normal;
/// let cov = tract_random_kernels::ndarray::array![[1.0, 2.0], [2.0, 4.0]];
/// let x = multivariate_normal(&[0.0, 1.0], &cov)?.sample::<f64>(42, &[5, 2])?;
/// assert!(x.rows().into_iter().all(|row| row[1] == 1.0 + 2.0 * row[0]));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn multivariate_normal<'a>(
    mean: impl Into<Parameter<'a>>,
    cov: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [mean.into(), cov.into()])
}

const MEAN: usize = 0;
const COV: usize = 1;

/// The rows that are multiplied by a shared factor together, one in each lane of a few vectors.
const TILE: usize = 32;

struct MultivariateNormal;

impl Joint for MultivariateNormal {
    /// How many rows are drawn at a time.
    type Prepared = usize;

    fn precompute(arguments: &Arguments) -> Result<Option<Precomputed>> {
        let cov = arguments.parameter(COV);
        let &[.., rows, size] = cov.shape() else { unreachable!("cov has two axes") };
        if rows != size {
            return Err(Error::ParameterShape {
                name: "cov",
                problem: format!("has the shape {:?}, which is not square", cov.shape()),
            });
        }
        let tolerance = match cov.dtype() {
            Some(DType::F16 | DType::BF16) => 0.05,
            Some(DType::F32) => 1e-3,
            _ => 1e-6,
        };
        let mut factors = try_vec(0.0, cov.shape().iter().product())?;
        let mut cholesky = Cholesky::new(size.min(factors.len()))?;
        for first in (0..factors.len()).step_by((size * size).max(1)) {
            for (offset, entry) in (first..).zip(&mut cholesky.matrix) {
                *entry = arguments.real(COV, offset)?;
            }
            cholesky.factor(tolerance, &mut factors[first..][..size * size]).map_err(|fault| {
                let (row, column, lack) = match fault {
                    Fault::Asymmetric(row, column) => (row, column, "symmetric"),
                    Fault::Indefinite(row, column) => (row, column, "positive semidefinite"),
                };
                arguments.refuse_at(
                    COV,
                    first + row * size + column,
                    format!("its matrix is not {lack}"),
                )
            })?;
        }
        Ok(Some(Precomputed::Factors(factors)))
    }

    fn prepare(_: Stream, arguments: &Arguments, len: usize) -> Result<usize> {
        let size = arguments.unit_len();
        Ok(BATCH.div_ceil(size).next_multiple_of(TILE).min(len / size))
    }

    fn fill(stream: Stream, arguments: &Arguments, group: usize, mut out: Output) -> Result<()> {
        let Some(Precomputed::Factors(factors)) = arguments.precomputed else {
            unreachable!("the sampler has factored cov")
        };
        let size = arguments.unit_len();
        let (mut normals, mut values) = (try_vec(0.0, group * size)?, try_vec(0.0, group * size)?);
        let is_tiled = arguments.is_shared_by_rows(COV) && group >= TILE / 4;
        let mut tile = try_vec([0.0; TILE], if is_tiled { size } else { 0 })?;
        for done in (0..out.len()).step_by(group * size) {
            let (arguments, len) = (arguments.skipping(done), normals.len().min(out.len() - done));
            let (normals, values) = (&mut normals[..len], &mut values[..len]);
            for (first, batch) in Batch::cover(stream, stream.offset + done as u64, len) {
                let drawn = &batch.normals::<f64>(0)[batch.live.clone()];
                normals[first..][..drawn.len()].copy_from_slice(drawn);
            }
            read_means(&arguments, values)?;
            if is_tiled {
                for (normals, values) in
                    normals.chunks(TILE * size).zip(values.chunks_mut(TILE * size))
                {
                    add_products_of_tile(factors, normals, &mut tile, values);
                }
            } else {
                for (row, values) in values.chunks_mut(size).enumerate() {
                    let factor = &factors[arguments.offset_of_row(COV, row)..];
                    add_product(factor, &normals[row * size..][..size], values);
                }
            }
            out.part(done, len).store_doubles(values);
        }
        Ok(())
    }

    fn noiseless(arguments: &Arguments, mut out: Output) -> Result<()> {
        let mut means = try_vec(0.0, BATCH.next_multiple_of(arguments.unit_len()).min(out.len()))?;
        for done in (0..out.len()).step_by(means.len()) {
            means.truncate(out.len() - done);
            read_means(&arguments.skipping(done), &mut means)?;
            out.part(done, means.len()).store_doubles(&means);
        }
        Ok(())
    }
}

/// Fills whole rows with their means.
fn read_means(arguments: &Arguments, means: &mut [f64]) -> Result<()> {
    let size = arguments.unit_len();
    let mut filled = if arguments.is_shared_by_rows(MEAN) { size } else { means.len() };
    for (row, means) in means[..filled].chunks_mut(size).enumerate() {
        for (offset, mean) in (arguments.offset_of_row(MEAN, row)..).zip(means) {
            *mean = arguments.real(MEAN, offset)?;
        }
    }
    while filled < means.len() {
        means.copy_within(..filled.min(means.len() - filled), filled);
        filled *= 2;
    }
    Ok(())
}

/// Adds `factor` times `normals` to one row of `values`.
fn add_product(factor: &[f64], normals: &[f64], values: &mut [f64]) {
    for (value, weights) in values.iter_mut().zip(factor.chunks(normals.len())) {
        *value += weights.iter().zip(normals).fold(0.0, |sum, (weight, z)| sum + weight * z);
    }
}

/// [`add_product`] for up to `TILE` rows, with the same sums in the same order.
fn add_products_of_tile(
    factor: &[f64],
    normals: &[f64],
    tile: &mut [[f64; TILE]],
    values: &mut [f64],
) {
    let size = tile.len();
    for (component, lanes) in tile.iter_mut().enumerate() {
        lanes.iter_mut().zip(normals.chunks_exact(size)).for_each(|(z, row)| *z = row[component]);
    }
    vectorised(
        values,
        #[inline(always)]
        |values| {
            for (component, weights) in factor.chunks_exact(size).enumerate() {
                let is_triangular =
                    weights[component + 1..].iter().fold(true, |all, &w| all & (w == 0.0));
                let mut sums = [0.0; TILE];
                for (weight, lanes) in
                    weights[..select(is_triangular, component + 1, size)].iter().zip(&*tile)
                {
                    for lane in 0..TILE {
                        sums[lane] += weight * lanes[lane];
                    }
                }
                values
                    .chunks_exact_mut(size)
                    .zip(&sums)
                    .for_each(|(row, sum)| row[component] += sum);
            }
        },
    );
}
