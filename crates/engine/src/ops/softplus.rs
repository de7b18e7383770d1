use tract_linalg::routines::Func;
use tract_nnef::internal::*;

/// `ln(1 + exp(x))`. tract computes it as written, which overflows above 88 and is 0 below -17.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Softplus;

/// `max(x, 0) + ln(1 + e)` with `e = exp(-|x|)`, on tract's vectorised `exp` and `ln`.
fn softplus(values: &mut [f32]) -> TractResult<()> {
    const CHUNK: usize = 1024;
    let (exp, ln) = (Func::Exp.ew_f32()?, Func::Ln.ew_f32()?);
    let (mut powers, mut logs) = ([0f32; CHUNK], [0f32; CHUNK]);
    for chunk in values.chunks_mut(CHUNK) {
        let (powers, logs) = (&mut powers[..chunk.len()], &mut logs[..chunk.len()]);
        powers.iter_mut().zip(&*chunk).for_each(|(power, x)| *power = -x.abs());
        exp.run(powers)?;
        logs.iter_mut().zip(&*powers).for_each(|(log, power)| *log = 1.0 + power);
        ln.run(logs)?;
        for ((x, &power), &log) in chunk.iter_mut().zip(&*powers).zip(&*logs) {
            // The part of `power` that the sum rounded away is added back.
            let lost = power - ((1.0 + power) - 1.0);
            *x = if *x < 0.0 { 0.0 } else { *x } + (log + lost);
        }
    }
    Ok(())
}

impl ElementWiseMiniOp for Softplus {
    fn name(&self) -> String {
        "Softplus".into()
    }

    fn eval_in_place(&self, tensor: &mut Tensor, _: Option<DatumType>) -> TractResult<()> {
        match tensor.datum_type() {
            DatumType::F32 => softplus(tensor.try_as_plain_ram_mut()?.as_slice_mut()?)?,
            DatumType::F16 => {
                let mut wide = tensor.cast_to::<f32>()?.into_owned();
                self.eval_in_place(&mut wide, None)?;
                *tensor = wide.cast_to::<f16>()?.into_owned();
            }
            _ => {
                for x in tensor.try_as_plain_ram_mut()?.as_slice_mut::<f64>()? {
                    *x = x.max(0.0) + (-x.abs()).exp().ln_1p();
                }
            }
        }
        Ok(())
    }
}
