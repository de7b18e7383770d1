//! How PyTorch's `bernoulli`, `dropout`, `multinomial` and `randperm` use its generator.

use tract_nnef::internal::*;
use tract_random::internal::DrawInternals;
use tract_random::kernels::Sampler;
use tract_random::kernels::rand_distr::num_traits::Float;
use tract_random::{Argument, Draw, RandomTensor, parameter};

use super::generator::{Generator, number};

/// From this length on, `randperm` has another method.
const LONG_PERMUTATION: usize = u32::MAX as usize / 20;

/// Whether [`draw`] knows the distribution.
pub(crate) fn covers(draw: &Draw) -> bool {
    matches!(draw.distribution().name(), "bernoulli" | "categorical" | "permutation")
}

/// The next values of a draw, whose arguments that are inputs have these values.
pub(super) fn draw(
    generator: &mut Generator,
    draw: &Draw,
    inputs: &[TValue],
    (datum_type, shape): (DatumType, &[usize]),
) -> TractResult<Tensor> {
    let mut tensors = inputs.iter();
    let parameters = draw.arguments().iter().map(|argument| match argument {
        Argument::Constant(number) => Ok((*number).into()),
        _ => parameter(tensors.next().context("an input is missing")?),
    });
    let sampler = Sampler::new(draw.distribution(), parameters.collect::<TractResult<Vec<_>>>()?)?;
    // Our own sampler refuses what must be refused, before the generator has moved.
    let checked = Tensor::random(shape, &sampler.clone().without_noise(), datum_type, 0)?;
    let scalar = |position: usize| sampler.parameters()[position].as_number().map(|n| n.to_f64());
    let (unit, mut values) = (sampler.unit_len(shape), Vec::with_capacity(checked.len()));
    let is_double = inputs.first().map_or(datum_type, |first| first.datum_type()) == DatumType::F64;
    match draw.distribution().name() {
        _ if checked.len() == 0 => (),
        // A Dropout that keeps all draws nothing.
        "bernoulli" if draw.is_dropout() && scalar(0) == Some(1.0) => return Ok(checked),
        "bernoulli" => {
            let p = scalar(0).map_or_else(|| inputs[0].clone().into_tensor(), tensor0);
            let p = p.cast_to::<f64>()?.broadcast_to_shape(shape)?;
            values.extend(p.try_as_plain_ram()?.as_slice::<f64>()?.iter().map(|&p| {
                let is_wide = is_double || draw.is_dropout();
                i64::from(if is_wide {
                    generator.unit::<f64>() < p
                } else {
                    generator.unit::<f32>() < p as f32
                })
            }));
        }
        "permutation" => {
            ensure!(
                unit < LONG_PERMUTATION,
                "the generator torch permutes fewer than {LONG_PERMUTATION} elements"
            );
            (0..checked.len() / unit).for_each(|_| values.extend(permutation(generator, unit)));
        }
        _ => {
            let (logits, replaces) = (&inputs[0], scalar(1) != Some(0.0));
            let rows = &shape[..shape.len() - usize::from(logits.rank() <= shape.len())];
            let classes = logits.shape()[logits.rank() - 1];
            let logits =
                logits.cast_to::<f64>()?.broadcast_to_shape(&[rows, &[classes]].concat())?;
            for row in logits.try_as_plain_ram()?.as_slice::<f64>()?.chunks(classes) {
                let sample = if is_double { multinomial::<f64> } else { multinomial::<f32> };
                values.extend(sample(generator, row, unit, replaces));
            }
        }
    }
    Ok(Tensor::from_shape(shape, &values)?.cast_to_dt(datum_type)?.into_owned())
}

fn permutation(generator: &mut Generator, len: usize) -> Vec<i64> {
    let mut order = Vec::from_iter(0..len as i64);
    for place in 0..len - 1 {
        order.swap(place, place + generator.word() as usize % (len - place));
    }
    order
}

/// The samples of one row, computed in `F`, the type of the probabilities that PyTorch had.
fn multinomial<F: Float>(
    generator: &mut Generator,
    logits: &[f64],
    samples: usize,
    replaces: bool,
) -> Vec<i64> {
    // The sums below round as PyTorch's do only if they are of its own probabilities. So the logits
    // are shifted only where those would overflow.
    let peak = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let shift = if peak.abs() < 60.0 { 0.0 } else { peak };
    let shifted = logits.iter().map(|&logit| if logit == shift { 0.0 } else { logit - shift });
    if samples == 1 || !replaces {
        // Each class waits for an exponential time over its probability, and the first ones win.
        let mut waits = Vec::from_iter(shifted.zip(0..).map(|(logit, class): (f64, i64)| {
            let time = -(-generator.unit::<f64>()).ln_1p();
            (time.max(f64::MIN_POSITIVE).ln() - logit, class)
        }));
        let sooner = |a: &(f64, i64), b: &(f64, i64)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        waits.select_nth_unstable_by(samples - 1, sooner);
        waits[..samples].sort_unstable_by(sooner);
        return waits[..samples].iter().map(|&(_, class)| class).collect();
    }
    let sums = Vec::from_iter(shifted.scan(F::zero(), |sum, logit| {
        *sum = *sum + number(logit.exp());
        Some(*sum)
    }));
    let total = sums[sums.len() - 1];
    let mut search = || {
        let uniform = generator.unit::<f64>().max(f64::MIN_POSITIVE);
        sums.partition_point(|&sum| (sum / total).to_f64().is_some_and(|share| share < uniform))
    };
    (0..samples).map(|_| search() as i64).collect()
}
