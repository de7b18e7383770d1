use super::prelude::*;
use crate::methods::grid::Grid;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "uniform",
    summary: "Evenly spread over [low, high)",
    parameters: &[
        ParameterInfo::new("low", Domain::LOCATION).or(0.0),
        ParameterInfo::new("high", Domain::LOCATION).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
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

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    let parameters = arguments.reals::<2>(batch)?;
    if let Some(lane) = per_lane!(batch.find(&parameters, |[low, high]| low > high)) {
        return Err(arguments.refuse_bounds(batch, 0, lane, "must be at most"));
    }
    let grid = Grid::of(arguments.float_type());
    let limits = per_lane!(batch.derive(&parameters, |[low, high]| {
        let (least, end) = (F::of(low), F::of(high));
        let rounded = grid.map_or(least, |grid| grid.ceil(least));
        [select(low == high, least, rounded), select(low == high, least, end.step_down())]
    }));
    if let Some(lane) = per_lane!(batch.find(&limits, |[least, most]| least > most)) {
        let relation = format!("leaves no {} value below", arguments.float_type());
        return Err(arguments.refuse_bounds(batch, 0, lane, &relation));
    }

    batch.fill_words(0, out);
    if matches!(parameters, Constants::Shared([0.0, 1.0])) {
        match grid {
            None => update!(batch, out, |bits| F::unit(bits.word())),
            Some(grid) => update!(batch, out, |bits| grid.floor(F::unit(bits.word()))),
        }
        return Ok(());
    }
    let constants = per_lane!(batch.derive(&parameters, |[low, high]| {
        // A width that overflows, or whose fractions would underflow, is computed at another scale.
        const LARGE: f64 = (1u64 << 60) as f64;
        let width = F::of(high) - F::of(low);
        let tiny = (width > F::ZERO) & (width * F::MAX < F::of(LARGE));
        let zoom = select(width > F::MAX, F::of(0.5), select(tiny, F::of(LARGE), F::ONE));
        let (low, high) = (F::of(low) * zoom, F::of(high) * zoom);
        [low, high - low, zoom, F::ONE / zoom]
    }));
    update!(batch, out, &constants, |bits, [low, width, zoom, unzoom]| {
        let distance = F::unit(bits.word()) * width;
        let nearest = (low + distance) * unzoom;
        select(nearest * zoom - low > distance, nearest.step_down(), nearest)
    });
    match grid {
        None => update!(batch, out, &limits, |value, [_, most]| value.lesser(most)),
        Some(grid) => update!(batch, out, &limits, |value, [least, most]| {
            select(least == most, least, grid.floor(value.lesser(most)).greater(least))
        }),
    }
    Ok(())
}
