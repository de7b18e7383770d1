//! ONNX Runtime's CPU generator under Linux: `minstd_rand0` behind libstdc++'s distributions.

use tract_nnef::internal::*;
use tract_random::engine::{BasicLaw, Engine, EngineState, SessionSeed};
use tract_random::kernels::rand_distr::num_traits::{Float, cast};
use tract_random::transforms::map_draws;
use tract_random::{Draw, Seed, streams};

use crate::Imitation;

const MODULUS: u32 = (1 << 31) - 1;
const MULTIPLIER: u64 = 16807;

pub(crate) fn apply(model: &mut TypedModel) -> TractResult<()> {
    let unseeded: Vec<String> = streams(model)?
        .iter()
        .filter(|info| info.draw.seed().is_none())
        .map(|info| info.draw.stream().into())
        .collect();
    map_draws(model, &mut |draw, _| {
        let unseeded_before =
            unseeded.iter().position(|name| name == draw.stream()).unwrap_or(0) as u64;
        Ok(draw.with_engine(Arc::new(OnnxRuntime { unseeded_before })))
    })
}

#[derive(Debug)]
struct OnnxRuntime {
    /// Added to the session seed, so that twin nodes differ.
    unseeded_before: u64,
}

impl Engine for OnnxRuntime {
    fn name(&self) -> &str {
        Imitation::OnnxRuntime.name()
    }

    fn start(
        &self,
        draw: &Draw,
        session: &SessionSeed,
    ) -> TractResult<Option<Box<dyn EngineState>>> {
        let seed = match draw.seed() {
            // As x86-64 truncates a float to 32 bits: through 64, where overflow leaves no low bit.
            Some(Seed::Float(seed)) => {
                if seed.abs() < i64::MAX as f32 {
                    seed as i64 as u32
                } else {
                    0
                }
            }
            Some(seed) => seed.key() as u32,
            None => session.given_or_entropy()?.wrapping_add(self.unseeded_before) as u32,
        };
        Ok(Some(Box::new(Minstd((seed % MODULUS).max(1)))))
    }
}

#[derive(Debug, Clone)]
struct Minstd(u32);

impl Minstd {
    /// Uniform on [0, 1), from as many steps as the type's precision needs.
    fn unit<F: Float>(&mut self) -> F {
        let number = |value: u32| cast::<_, F>(value).expect("floats hold any u32, rounded");
        let (mut sum, mut scale) = (F::zero(), F::one());
        for _ in 0..size_of::<F>() / size_of::<u32>() {
            self.0 = (u64::from(self.0) * MULTIPLIER % u64::from(MODULUS)) as u32;
            (sum, scale) = (sum + number(self.0 - 1) * scale, scale * number(MODULUS - 1));
        }
        (sum / scale).min(F::one() - F::epsilon() / number(2))
    }

    /// Marsaglia's polar method.
    fn normal_pair<F: Float>(&mut self) -> [F; 2] {
        let two = F::one() + F::one();
        loop {
            let (x, y) = (two * self.unit() - F::one(), two * self.unit() - F::one());
            let square = x * x + y * y;
            if square <= F::one() && square != F::zero() {
                let factor = (-two * square.ln() / square).sqrt();
                return [y * factor, x * factor];
            }
        }
    }

    fn sample<F: Float>(&mut self, law: BasicLaw, out: &mut [F]) {
        let number = |value: f64| cast::<_, F>(value).expect("floats convert to one another");
        match law {
            BasicLaw::Uniform { low, high } => {
                out.fill_with(|| self.unit::<F>() * (number(high) - number(low)) + number(low))
            }
            BasicLaw::Normal { mean, std } => {
                for pair in out.chunks_mut(2) {
                    pair.iter_mut()
                        .zip(self.normal_pair::<F>())
                        .for_each(|(out, z)| *out = z * number(std) + number(mean));
                }
            }
        }
    }
}

impl EngineState for Minstd {
    fn fill(&mut self, _: SessionId, draw: &Draw, out: &mut Tensor) -> TractResult<()> {
        let law = Imitation::OnnxRuntime.law(draw, out.datum_type())?;
        fill!(out, |out| self.sample(law, out))
    }

    fn save(&self) -> Vec<u32> {
        vec![self.0]
    }

    fn load(&mut self, words: &[u32]) -> TractResult<()> {
        let [state @ 1..MODULUS] = *words else {
            bail!("ONNX Runtime's generator has one word of state, from 1 to 2^31 - 2")
        };
        self.0 = state;
        Ok(())
    }
}
