use super::prelude::*;
use crate::batch::exponential;
use crate::methods::grid::Grid;
use crate::noiseless::truncated_normal_mean;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "truncated_normal",
    summary: "A normal, kept to [low, high]",
    parameters: &[
        ParameterInfo::new("mean", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("std", Domain::POSITIVE).with_default(1.0),
        ParameterInfo::new("low", Domain::BOUND).with_default(f64::NEG_INFINITY),
        ParameterInfo::new("high", Domain::BOUND).with_default(f64::INFINITY),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<TruncatedNormal, 4>(),
};

/// The normal distribution conditioned on [`low`, `high`]. Either bound may be infinite.
///
/// It rejects from a normal, an exponential or a uniform proposal, after Robert, "Simulation of
/// truncated normal variables" (1995). At least 45% of attempts succeed, however far out the range
/// lies.
///
/// ```
/// # use tract_random_kernels::distributions::truncated_normal;
/// let x = truncated_normal(0.0, 1.0, 40.0, f64::INFINITY)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|x| (40.0..41.0).contains(x)));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn truncated_normal<'a>(
    mean: impl Into<Parameter<'a>>,
    std: impl Into<Parameter<'a>>,
    low: impl Into<Parameter<'a>>,
    high: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [mean.into(), std.into(), low.into(), high.into()])
}

// The kinds of proposal. They are floats so that they fit among a lane's constants.
const NORMAL: f64 = 0.0;
const EXPONENTIAL: f64 = 1.0;
const UNIFORM: f64 = 2.0;

/// How one element is drawn: a standard variate `t` of the `proposal` is accepted if it lies in
/// `range` and an exponential exceeds the polynomial `cost` in `t`. The value is `origin + step t`.
struct Plan {
    proposal: f64,
    range: [f64; 2],
    cost: [f64; 3],
    /// The origin and the step are halved, so that their sum cannot overflow on the way.
    half_origin: f64,
    half_step: f64,
}

#[inline(always)]
fn plan([mean, std, low, high]: [f64; 4]) -> Plan {
    // In units of `std`. The cap keeps squares finite, and is too far out to change a value.
    let between =
        |from: f64, to: f64| ((to * 0.5 - from * 0.5) / std * 2.0).lesser(1e150).greater(-1e150);
    // Mirror the range, if needed, so that it starts at the bound nearer to the mean.
    let mirrored = between(mean, low) + between(mean, high) < 0.0;
    let (origin, sign) = select(mirrored, (high, -1.0), (low, 1.0));
    let (near, width) = (sign * between(mean, origin), between(low, high));
    let rate = (near.greater(0.0) + (near * near + 4.0).sqrt()) * 0.5;
    let mean_step = 1.0 / rate;

    let normal = (near < 0.0) & (width >= 2.5);
    let exponential = (near >= 0.0) & (rate * width >= 1.5);
    let curvature = 0.5 * mean_step * mean_step;
    let inside = near.lesser(0.0);
    let flat_cost = [0.5 * inside * inside, near * width, 0.5 * width * width];
    let choose = |for_normal, for_exponential, for_uniform| {
        select(normal, for_normal, select(exponential, for_exponential, for_uniform))
    };
    Plan {
        proposal: choose(NORMAL, EXPONENTIAL, UNIFORM),
        range: [
            choose(between(mean, low), 0.0, 0.0),
            choose(between(mean, high), rate * width, 1.0),
        ],
        cost: [
            choose(0.0, curvature, flat_cost[0]),
            choose(0.0, -2.0 * curvature, flat_cost[1]),
            choose(0.0, curvature, flat_cost[2]),
        ],
        half_origin: 0.5 * select(normal, mean, origin),
        half_step: choose(0.5 * std, 0.5 * sign * std * mean_step, sign * (0.5 * high - 0.5 * low)),
    }
}

struct TruncatedNormal;

impl<F: Real> Continuous<F, 4> for TruncatedNormal {
    type Prepared = Prepared<F>;

    fn check(batch: &Batch, arguments: &Arguments, parameters: &Constants<f64, 4>) -> Result<()> {
        let empty = per_lane!(batch.find(parameters, |[_, _, low, high]| {
            (low > high) | (low > f64::MAX) | (high < f64::MIN)
        }));
        if let Some(lane) = empty {
            return Err(arguments.refuse_bounds(batch, 2, lane, "leaves no number up to"));
        }
        let grid = Grid::of(arguments.float_type());
        let without_values = per_lane!(batch.find(parameters, |parameters| {
            let [least, most] = limits::<F>(parameters, grid);
            least > most
        }));
        without_values.map_or(Ok(()), |lane| {
            let relation = format!("leaves no {} value up to", arguments.float_type());
            Err(arguments.refuse_bounds(batch, 2, lane, &relation))
        })
    }

    fn prepare(batch: &Batch, parameters: Constants<f64, 4>, dtype: DType) -> Self::Prepared {
        let grid = Grid::of(dtype);
        Prepared {
            rejection: per_lane!(batch.derive(&parameters, |parameters| {
                let Plan { proposal, range: [least, most], cost: [c0, c1, c2], .. } =
                    plan(parameters);
                [F::of(proposal), F::of(least), F::of(most), F::of(c0), F::of(c1), F::of(c2)]
            })),
            placement: per_lane!(batch.derive(&parameters, |parameters| {
                let plan = plan(parameters);
                [plan.half_origin, plan.half_step]
            })),
            limits: per_lane!(batch.derive(&parameters, |parameters| limits(parameters, grid))),
        }
    }

    fn fill(batch: &Batch, prepared: &Self::Prepared, out: &mut Column<F>) {
        let mut variates = Lanes::new();
        batch.until_accepted(&prepared.rejection, F::ZERO, &mut variates, attempt);
        let values = lanes!(batch, &prepared.placement, |lane, [origin, step]| {
            F::of(2.0 * (origin + step * variates[lane].to_f64()))
        });
        pass!(batch, out, &prepared.limits, |lane, [least, most]| {
            values[lane].greater(least).lesser(most)
        });
    }

    fn noiseless(parameters: [f64; 4]) -> f64 {
        truncated_normal_mean(parameters)
    }
}

struct Prepared<F: Real> {
    /// The proposal, the range and the cost of each lane's [`Plan`].
    rejection: Constants<F, 6>,
    /// Its half origin and half step.
    placement: Constants<f64, 2>,
    limits: Constants<F, 2>,
}

/// The least and the largest value that may be drawn.
#[inline(always)]
fn limits<F: Real>([_, _, low, high]: [f64; 4], grid: Option<Grid>) -> [F; 2] {
    let (least, most) = (F::of(low).saturated(), F::of(high).saturated());
    let rounded = grid.map_or([least, most], |grid| [grid.ceil(least), grid.floor(most)]);
    [select(low == high, least, rounded[0]), select(low == high, most, rounded[1])]
}

fn attempt<F: Real>(batch: &Batch, constants: &Constants<F, 6>, out: &mut Column<F>) {
    let normals = per_lane!(batch.any(constants, |[proposal, ..]| proposal == F::of(NORMAL)))
        .then(|| batch.normals::<F>(0));
    if let Some(normals) = &normals
        && !per_lane!(batch.any(constants, |[proposal, ..]| proposal != F::of(NORMAL)))
    {
        return pass!(batch, out, constants, |lane, [_, least, most, ..]| {
            select((normals[lane] >= least) & (normals[lane] <= most), normals[lane], F::REJECTED)
        });
    }
    let (words, budgets) = (batch.words::<F::Word>(0), batch.exponentials::<F>(1));
    // If no lane has a normal proposal, this column is never selected, so any other stands in.
    let normals = normals.as_ref().unwrap_or(&budgets);
    // Inside the `select` below, the logarithm would become a branch on Arm.
    let tails = lanes!(batch, |lane| exponential::<F>(words[lane]));
    pass!(batch, out, constants, |lane, [proposal, least, most, c0, c1, c2]| {
        let other = select(proposal == F::of(UNIFORM), F::unit(words[lane]), tails[lane]);
        let t = select(proposal == F::of(NORMAL), normals[lane], other);
        select(
            (t >= least) & (t <= most) & (budgets[lane] > c0 + t * (c1 + t * c2)),
            t,
            F::REJECTED,
        )
    });
}
