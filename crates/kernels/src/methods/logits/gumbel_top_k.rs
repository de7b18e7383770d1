//! Sampling without replacement: the classes with the largest logits after Gumbel noise is added.

use std::cmp::Ordering;

use super::{keep_best, peak};
use crate::batch::Batch;
use crate::dtype::Output;
use crate::error::try_vec;
use crate::math::{Real, ln};
use crate::simd::Float;
use crate::{Result, Stream};

#[derive(Clone, Copy, Default)]
struct Candidate {
    /// Half of the noisy logit's distance from the row's largest finite logit. Halves never overflow.
    key: f64,
    /// The noise alone, which breaks a tie between huge or infinite logits.
    noise: f64,
    class: i64,
}

impl Candidate {
    fn best_first(&self, other: &Self) -> Ordering {
        let by_noise = || other.noise.total_cmp(&self.noise);
        other.key.total_cmp(&self.key).then_with(by_noise).then(self.class.cmp(&other.class))
    }
}

/// Working memory that is kept between rows.
#[derive(Default)]
pub(crate) struct GumbelTopK {
    candidates: Vec<Candidate>,
}

impl GumbelTopK {
    /// Fills `out` with distinct classes. `address` is the row's number in the stream, and `row` its
    /// number among the logits, for errors.
    pub(crate) fn draw<F: Real>(
        &mut self,
        stream: Stream,
        address: u64,
        logits: &[F],
        row: usize,
        out: Output,
    ) -> Result<()> {
        peak(logits, row)?;
        self.perturb(stream, address, logits)?;
        keep_best(&mut self.candidates, out.len(), row, Candidate::best_first)?;
        out.store_fitting(&Vec::from_iter(self.candidates.iter().map(|chosen| chosen.class)));
        Ok(())
    }

    /// Lists each class whose logit is above minus infinity, with its noise.
    fn perturb<F: Real>(&mut self, stream: Stream, address: u64, logits: &[F]) -> Result<()> {
        let finite = logits.iter().map(|logit| logit.to_f64()).filter(|logit| logit.is_finite());
        let half_peak = 0.5 * finite.fold(f64::MIN, f64::greater);
        if self.candidates.capacity() < logits.len() {
            self.candidates = try_vec(Candidate::default(), logits.len())?;
        }
        self.candidates.clear();
        for (done, batch) in Batch::cover(stream, address * logits.len() as u64, logits.len()) {
            let exponentials = batch.exponentials::<f64>(0);
            let noise = lanes!(batch, |lane| -ln(exponentials[lane]));
            for (class, &noise) in (done..).zip(&noise[batch.live.clone()]) {
                let logit = logits[class].to_f64();
                if logit > f64::NEG_INFINITY {
                    let key = (0.5 * logit - half_peak) + 0.5 * noise;
                    self.candidates.push(Candidate { key, noise, class: class as i64 });
                }
            }
        }
        Ok(())
    }
}
