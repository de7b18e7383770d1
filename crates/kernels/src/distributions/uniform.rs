use super::prelude::*;
use crate::methods::grid::Grid;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "uniform",
    summary: "Evenly spread over [low, high)",
    parameters: &[
        ParameterInfo::new("low", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("high", Domain::LOCATION).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Uniform, 2>(),
};

/// The uniform distribution on [`low`, `high`), or the constant `low` if the two are equal.
///
/// Values are rounded downwards, so `high` never occurs and a range of a few representable values
/// is flat too. A range that holds no value of the output type is refused. There are 2^24 steps in
/// `f32` and 2^53 in `f64`.
///
/// ```
/// # use tract_random_kernels::distributions::uniform;
/// let x = uniform(-1.0, 1.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|x| (-1.0..1.0).contains(x)));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn uniform<'a>(
    low: impl Into<Parameter<'a>>,
    high: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [low.into(), high.into()])
}

struct Uniform;

impl<F: Real> Continuous<F, 2> for Uniform {
    const START: Option<Start> = Some(Start::Units);

    type Prepared = Prepared<F>;

    fn check(batch: &Batch, arguments: &Arguments, parameters: &Constants<f64, 2>) -> Result<()> {
        if let Some(lane) = per_lane!(batch.find(parameters, |[low, high]| low > high)) {
            return Err(arguments.refuse_bounds(batch, 0, lane, "must be at most"));
        }
        let grid = Grid::of(arguments.float_type());
        let without_values = per_lane!(batch.find(parameters, |bounds| {
            let [least, most] = limits::<F>(bounds, grid);
            least > most
        }));
        without_values.map_or(Ok(()), |lane| {
            let relation = format!("leaves no {} value below", arguments.float_type());
            Err(arguments.refuse_bounds(batch, 0, lane, &relation))
        })
    }

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, dtype: DType) -> Self::Prepared {
        let grid = Grid::of(dtype);
        let is_standard = matches!(parameters, Constants::Shared([0.0, 1.0]));
        let placement = (!is_standard).then(|| Placement {
            interval: per_lane!(batch.derive(&parameters, |bounds| scaled_interval(bounds))),
            limits: per_lane!(batch.derive(&parameters, |bounds| limits(bounds, grid))),
        });
        Prepared { grid, placement }
    }

    fn fill(batch: &Batch, prepared: &Self::Prepared, out: &mut Column<F>) {
        let Some(Placement { interval, limits }) = &prepared.placement else {
            if let Some(grid) = prepared.grid {
                update!(batch, out, |unit| grid.floor_unit(unit));
            }
            return;
        };
        update!(batch, out, interval, |unit, [low, width, zoom, unzoom]| {
            let distance = unit * width;
            let nearest = (low + distance) * unzoom;
            select(nearest * zoom - low > distance, nearest.step_down(), nearest)
        });
        match prepared.grid {
            None => update!(batch, out, limits, |value, [_, most]| value.lesser(most)),
            Some(grid) => update!(batch, out, limits, |value, [least, most]| {
                select(least == most, least, grid.floor(value.lesser(most)).greater(least))
            }),
        }
    }

    fn noiseless([low, high]: [f64; 2]) -> f64 {
        low.midpoint(high)
    }
}

struct Prepared<F: Real> {
    grid: Option<Grid>,
    /// `None` for [0, 1), which needs no further pass.
    placement: Option<Placement<F>>,
}

struct Placement<F: Real> {
    interval: Constants<F, 4>,
    limits: Constants<F, 2>,
}

/// The least and the largest value that may be drawn.
#[inline(always)]
fn limits<F: Real>([low, high]: [f64; 2], grid: Option<Grid>) -> [F; 2] {
    let (least, end) = (F::of(low), F::of(high));
    let rounded = grid.map_or(least, |grid| grid.ceil(least));
    [select(low == high, least, rounded), select(low == high, least, end.step_down())]
}

/// The lower bound and the width, both times `zoom`, then `zoom` and its reciprocal. `zoom` is 1
/// unless the width would overflow, or its fractions would underflow.
#[inline(always)]
fn scaled_interval<F: Real>([low, high]: [f64; 2]) -> [F; 4] {
    const LARGE: f64 = (1u64 << 60) as f64;
    let width = F::of(high) - F::of(low);
    let tiny = (width > F::ZERO) & (width * F::MAX < F::of(LARGE));
    let zoom = select(width > F::MAX, F::of(0.5), select(tiny, F::of(LARGE), F::ONE));
    let (low, high) = (F::of(low) * zoom, F::of(high) * zoom);
    [low, high - low, zoom, F::ONE / zoom]
}
