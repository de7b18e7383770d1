use rten_vecmath::{Exp, Ln};
use tract_nnef::internal::*;

use crate::simd::map;

/// `ln(1 + exp(x))`. tract computes it as written, which overflows above 88 and is 0 below -17.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Softplus;

/// `max(x, 0) + ln(1 + e)` with `e = exp(-|x|)`.
fn softplus(values: &mut [f32]) {
    const CHUNK: usize = 1024;
    let (mut powers, mut logs) = ([0f32; CHUNK], [0f32; CHUNK]);
    for chunk in values.chunks_mut(CHUNK) {
        let (powers, logs) = (&mut powers[..chunk.len()], &mut logs[..chunk.len()]);
        powers.iter_mut().zip(&*chunk).for_each(|(power, x)| *power = -x.abs());
        map(Exp {}, powers);
        logs.iter_mut().zip(&*powers).for_each(|(log, power)| *log = 1.0 + power);
        map(Ln {}, logs);
        for ((x, &power), &log) in chunk.iter_mut().zip(&*powers).zip(&*logs) {
            // The part of `power` that the sum rounded away is added back.
            let lost = power - ((1.0 + power) - 1.0);
            *x = if *x < 0.0 { 0.0 } else { *x } + (log + lost);
        }
    }
}

impl ElementWiseMiniOp for Softplus {
    fn name(&self) -> String {
        "Softplus".into()
    }

    fn eval_in_place(&self, tensor: &mut Tensor, _: Option<DatumType>) -> TractResult<()> {
        match tensor.datum_type() {
            DatumType::F32 => softplus(tensor.try_as_plain_ram_mut()?.as_slice_mut()?),
            DatumType::F16 => {
                let mut wide = tensor.cast_to::<f32>()?.into_owned();
                self.eval_in_place(&mut wide, None)?;
                *tensor = wide.cast_to::<f16>()?.into_owned();
            }
            _ => {
                for x in tensor.try_as_plain_ram_mut()?.as_slice_mut::<f64>()? {
                    *x = x.max(0.0) + libm::log1p(libm::exp(-x.abs()));
                }
            }
        }
        Ok(())
    }
}
