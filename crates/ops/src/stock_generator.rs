//! The generator of stock tract's `tract_onnx_random`.

use rand_xoshiro::Xoshiro256PlusPlus;
use tract_nnef::internal::*;
use tract_random_kernels::rand::SeedableRng;
use tract_random_kernels::rand::distr::uniform::SampleUniform;
use tract_random_kernels::rand::distr::{Distribution, Uniform};
use tract_random_kernels::rand_distr::num_traits::Float;
use tract_random_kernels::rand_distr::{Normal, StandardNormal};

use crate::draw::{BasicLaw, Draw, Seed, Sequential, SequentialState, SessionSeed};

/// Gives a uniform or normal node that has its own seed the numbers of stock tract 0.23 on a
/// 64-bit machine: `rand`'s samplers on xoshiro256++. A session seed still wins.
#[derive(Debug, Clone, Copy)]
pub struct StockTract;

impl StockTract {
    /// Its name as a `generator`.
    pub const NAME: &str = "tract";

    /// The integer that stock tract seeds with: a float seed's bit pattern.
    pub fn seed_bits(seed: Seed) -> u64 {
        match seed {
            Seed::Integer(seed) => seed,
            Seed::Float(seed) => seed.to_bits().into(),
        }
    }
}

impl Sequential for StockTract {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn start(
        &self,
        draw: &Draw,
        seed: &SessionSeed,
    ) -> TractResult<Option<Box<dyn SequentialState>>> {
        let own = draw.seed().filter(|_| seed.given().is_none());
        Ok(own.map(|own| {
            Box::new(State(Xoshiro256PlusPlus::seed_from_u64(Self::seed_bits(own)))) as _
        }))
    }
}

#[derive(Debug, Clone)]
struct State(Xoshiro256PlusPlus);

impl State {
    fn sample<T: Float + SampleUniform>(
        &mut self,
        law: BasicLaw,
        mut store: impl FnMut(&mut dyn Iterator<Item = T>),
    ) -> TractResult<()>
    where
        StandardNormal: Distribution<T>,
    {
        let cast = |value: f64| T::from(value).context("a parameter is out of range");
        match law {
            BasicLaw::Uniform { low, high } if low == high => {
                store(&mut std::iter::repeat(cast(low)?))
            }
            BasicLaw::Uniform { low, high } => {
                store(&mut Uniform::new(cast(low)?, cast(high)?)?.sample_iter(&mut self.0))
            }
            BasicLaw::Normal { mean, std } => {
                store(&mut Normal::new(cast(mean)?, cast(std)?)?.sample_iter(&mut self.0))
            }
        }
        Ok(())
    }
}

fn assign<T>(out: &mut [T], values: impl Iterator<Item = T>) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value);
}

/// The largest `f16` below `bound`, for keeping a uniform that is rounded to nearest in its range.
pub fn f16_below(bound: f64) -> f16 {
    match f16::from_f64(bound) {
        nearest if nearest.to_f64() < bound => nearest,
        nearest if nearest > f16::ZERO => f16::from_bits(nearest.to_bits() - 1),
        nearest => f16::from_bits((nearest.to_bits() | 0x8000).saturating_add(1)),
    }
}

/// Rounds to `f16`, keeping a uniform below its upper bound.
fn halve(law: BasicLaw, value: f32) -> f16 {
    let nearest = f16::from_f32(value.clamp(f16::MIN.into(), f16::MAX.into()));
    match law {
        BasicLaw::Uniform { low, high } if low < high && nearest.to_f64() >= high => {
            f16_below(high)
        }
        _ => nearest,
    }
}

impl SequentialState for State {
    fn fill(
        &mut self,
        _: SessionId,
        draw: &Draw,
        _: &[TValue],
        out: &mut Tensor,
    ) -> TractResult<()> {
        let law = BasicLaw::of(draw).context(
            "stock tract's generator draws only uniform and normal values with constant parameters",
        )?;
        let (datum_type, mut out) = (out.datum_type(), out.try_as_plain_ram_mut()?);
        match datum_type {
            DatumType::F64 => out
                .as_slice_mut::<f64>()
                .and_then(|out| self.sample(law, |values| assign(out, values))),
            DatumType::F32 => out
                .as_slice_mut::<f32>()
                .and_then(|out| self.sample(law, |values| assign(out, values))),
            _ => out.as_slice_mut::<f16>().and_then(|out| {
                self.sample(law, |values| assign(out, values.map(|value| halve(law, value))))
            }),
        }
    }

    fn save(&self) -> Vec<u32> {
        self.0.state().as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect()
    }

    fn load(&mut self, words: &[u32]) -> TractResult<()> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.0 = Xoshiro256PlusPlus::from_seed(
            bytes.try_into().ok().context("stock tract's generator has a state of 8 words")?,
        );
        Ok(())
    }
}
