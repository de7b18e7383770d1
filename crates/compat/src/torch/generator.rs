//! PyTorch's CPU generator: MT19937, and the way `uniform_` and `normal_` use its words.

use rand_mt::Mt;
use tract_random::internal::BasicLaw;
use tract_random::kernels::rand_distr::num_traits::{Float, FloatConst, cast};

/// The size of MT19937's state: this many outputs determine all later ones.
const BLOCK: usize = 624;

/// From this many elements on, normals are made in groups of this size.
const GROUP: usize = 16;

#[derive(Debug, Clone)]
pub(super) struct Generator {
    twister: Mt,
    /// The twister's latest outputs, which serve as its saved state too.
    block: [u32; BLOCK],
    used: usize,
    /// The second value of the last pair that a small tensor drew.
    spare: Option<f64>,
}

pub(super) fn number<F: Float>(value: f64) -> F {
    cast(value).expect("floats convert to one another")
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        let mut twister = Mt::new(seed as u32);
        let block = std::array::from_fn(|_| twister.next_u32());
        Generator { twister, block, used: 0, spare: None }
    }

    pub(super) fn word(&mut self) -> u64 {
        if self.used == BLOCK {
            self.block.fill_with(|| self.twister.next_u32());
            self.used = 0;
        }
        self.used += 1;
        self.block[self.used - 1].into()
    }

    /// Uniform on [0, 1), from the low bits of one word for `f32` and of two for `f64`.
    pub(super) fn unit<F: Float>(&mut self) -> F {
        let (bits, digits) = if size_of::<F>() == size_of::<f32>() {
            (self.word(), f32::MANTISSA_DIGITS)
        } else {
            (self.word() << 32 | self.word(), f64::MANTISSA_DIGITS)
        };
        number((bits & ((1 << digits) - 1)) as f64 / (1u64 << digits) as f64)
    }

    fn lone_normal(&mut self) -> f64 {
        self.spare.take().unwrap_or_else(|| {
            let (angle, radius) = (self.unit(), self.unit());
            let [first, second] = box_muller(radius, angle);
            self.spare = Some(second);
            first
        })
    }

    pub(super) fn sample<F: Float + FloatConst>(&mut self, law: BasicLaw, out: &mut [F]) {
        match law {
            BasicLaw::Uniform { low, high } => {
                out.fill_with(|| self.unit::<F>() * (number::<F>(high) - number(low)) + number(low))
            }
            BasicLaw::Normal { mean, std } if out.len() < GROUP => {
                out.fill_with(|| number(self.lone_normal() * std + mean))
            }
            BasicLaw::Normal { mean, std } => {
                let transform = |group: &mut [F]| {
                    let (radii, angles) = group.split_at_mut(GROUP / 2);
                    for (radius, angle) in radii.iter_mut().zip(angles) {
                        [*radius, *angle] =
                            box_muller(*radius, *angle).map(|z| z * number(std) + number(mean));
                    }
                };
                out.fill_with(|| self.unit());
                out.chunks_exact_mut(GROUP).for_each(transform);
                if !out.len().is_multiple_of(GROUP) {
                    let last = out.len() - GROUP;
                    out[last..].fill_with(|| self.unit());
                    transform(&mut out[last..]);
                }
            }
        }
    }

    /// The block, how much of it is used, and the spare's two halves if there is one.
    pub(super) fn save(&self) -> Vec<u32> {
        let spare = self
            .spare
            .iter()
            .flat_map(|spare| [spare.to_bits() as u32, (spare.to_bits() >> 32) as u32]);
        self.block.into_iter().chain([self.used as u32]).chain(spare).collect()
    }

    pub(super) fn load(words: &[u32]) -> Option<Self> {
        let (&block, rest) = words.split_first_chunk::<BLOCK>()?;
        let (used, spare) = match *rest {
            [used] => (used as usize, None),
            [used, low, high] => {
                (used as usize, Some(f64::from_bits(u64::from(high) << 32 | u64::from(low))))
            }
            _ => return None,
        };
        (used <= BLOCK && spare.is_none_or(f64::is_finite)).then(|| Generator {
            twister: Mt::from(block),
            block,
            used,
            spare,
        })
    }
}

fn box_muller<F: Float + FloatConst>(radius: F, angle: F) -> [F; 2] {
    let radius = (number::<F>(-2.0) * (F::one() - radius).ln()).sqrt();
    let (sin, cos) = (F::TAU() * angle).sin_cos();
    [radius * cos, radius * sin]
}
