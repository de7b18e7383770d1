//! Gamma variates in `f64`, for the laws that are made of them.

use super::marsaglia_tsang::{centre, factors, prepare};
use crate::batch::{Batch, Column, Constants, Lanes};
use crate::math::{exp, ln};
use crate::simd::{Float, select};

/// One variate per lane, as `size * exp(power)`. The power of a small shape is far below what `exp`
/// can give, so it stays apart for as long as another may offset it.
pub(crate) struct Gammas {
    sizes: Lanes<f64>,
    /// `None` if all are 0.
    powers: Option<Lanes<f64>>,
}

impl Gammas {
    /// Variates of these shapes, from the slots `SLOT` to `SLOT + 2`.
    pub(crate) fn draw<const SLOT: u8>(batch: &Batch, shapes: &Constants<f64, 1>) -> Gammas {
        let constants = per_lane!(batch.derive(shapes, |[shape]| prepare(shape)));
        let mut sizes = factors::<f64, SLOT>(batch, &constants);
        update!(batch, &mut *sizes, shapes, |factor, [shape]| centre(shape) * factor);
        let powers = per_lane!(batch.any(shapes, |[shape]| shape < 1.0)).then(|| {
            let mut powers = batch.exponentials::<f64>(SLOT + 2);
            update!(batch, &mut *powers, shapes, |e, [shape]| select(shape < 1.0, -e / shape, 0.0));
            powers
        });
        Gammas { sizes, powers }
    }

    /// Halves of noncentral chi-squared variates with the parameters `[df, nonc]`, from the slots 0 to
    /// 2 and 6 to 8.
    ///
    /// Above one degree of freedom, a shifted normal's square takes the last of them. Otherwise the law
    /// is a central one, to which each arrival of a Poisson process adds two degrees. Once the first has
    /// come, at the time E, these two and the later ones are two shifted normals' squares.
    pub(crate) fn noncentral(batch: &Batch, parameters: &Constants<f64, 2>) -> Gammas {
        let shapes =
            per_lane!(batch.derive(parameters, |[df, _]| [0.5 * select(df > 1.0, df - 1.0, df)]));
        let (Gammas { mut sizes, mut powers }, normals) =
            (Gammas::draw::<0>(batch, &shapes), batch.normals::<f64>(6));
        let half_square = |x: f64| 0.5 * x * x;
        let shifts = per_lane!(batch.derive(parameters, |[_, nonc]| [nonc.sqrt()]));
        let mut extras = lanes!(batch, &shifts, |lane, [shift]| half_square(normals[lane] + shift));
        if per_lane!(batch.any(parameters, |[df, _]| df <= 1.0)) {
            let (arrivals, others) = (batch.exponentials::<f64>(7), batch.normals::<f64>(8));
            extras = lanes!(batch, parameters, |lane, [df, nonc]| {
                let left = nonc - 2.0 * arrivals[lane];
                let both =
                    half_square(normals[lane] + left.abs().sqrt()) + half_square(others[lane]);
                select(df > 1.0, extras[lane], select(left > 0.0, both, 0.0))
            });
        }
        let Some(old) = &powers else {
            map_slice!(&mut sizes[..batch.width()], &*extras, |size, extra| size + extra);
            return Gammas { sizes, powers };
        };
        let sums = lanes!(batch, |lane| sizes[lane] * exp(old[lane]) + extras[lane]);
        sizes = lanes!(batch, |lane| select(extras[lane] > 0.0, sums[lane], sizes[lane]));
        powers = Some(lanes!(batch, |lane| select(extras[lane] > 0.0, 0.0, old[lane])));
        Gammas { sizes, powers }
    }

    /// The variates as plain numbers.
    pub(crate) fn values(self, batch: &Batch) -> Lanes<f64> {
        let Gammas { mut sizes, powers } = self;
        if let Some(powers) = powers {
            map_slice!(&mut sizes[..batch.width()], &*powers, |size, power| size * exp(power));
        }
        sizes
    }

    /// F variates, (X / a) / (Y / b), with these as X and `[a, b]` as `shapes`. Y takes the slots 3 to 5.
    pub(crate) fn over_chi_squared(self, batch: &Batch, shapes: &Constants<f64, 2>) -> Lanes<f64> {
        let below = Gammas::draw::<3>(batch, &per_lane!(batch.derive(shapes, |[_, b]| [b])));
        let (x, y) = (&*self.sizes, &*below.sizes);
        let mut ratios = lanes!(batch, shapes, |lane, [a, b]| (x[lane] / a) * (b / y[lane]));
        if per_lane!(batch.any(shapes, |[a, b]| a.lesser(b) < 1.0)) {
            let zeros = lanes!(batch, |_| 0.0);
            let [up, down] = [&self, &below].map(|side| &**side.powers.as_ref().unwrap_or(&zeros));
            let powers = lanes!(batch, |lane| up[lane] - down[lane]);
            let mut small = lanes!(batch, shapes, |_, [a, b]| u8::from(a.lesser(b) < 1.0));
            batch.on_flagged(&mut small, shapes, [x, y, &powers], &mut ratios, by_logarithms);
        }
        ratios
    }
}

/// With a shape below 1, a factor of the ratio may overflow or underflow where the whole does not.
fn by_logarithms(
    batch: &Batch,
    shapes: &Constants<f64, 2>,
    [x, y, powers]: [&Column<f64>; 3],
    out: &mut Column<f64>,
) {
    let offsets = per_lane!(batch.derive(shapes, |[a, b]| [ln(b) - ln(a)]));
    let logarithms = lanes!(batch, &offsets, |lane, [offset]| {
        ((ln(x[lane].lesser(f64::MAX)) - ln(y[lane])) + offset) + powers[lane]
    });
    let ratios = lanes!(batch, |lane| exp(logarithms[lane]));
    batch.pass(
        out,
        shapes,
        #[inline(always)]
        |lane, plain, [a, b]| select(a.lesser(b) < 1.0, ratios[lane], plain),
    );
}
