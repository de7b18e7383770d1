//! ONNX Runtime's CPU generator under Linux: `minstd_rand0` behind libstdc++'s distributions.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::MultiBroadcastTo;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::cast::cast as cast_op;
use tract_nnef::tract_core::ops::logic::comp_gt;
use tract_random::internal::{
    BasicLaw, DrawInternals, OnnxOp, Sequential, SequentialState, SessionSeed, bodies_mut,
};
use tract_random::kernels::rand_distr::num_traits::{Float, cast};
use tract_random::transforms::map_draws;
use tract_random::{Draw, RandomLike, Seed, streams};

use crate::Imitation;

const MODULUS: u32 = (1 << 31) - 1;
const MULTIPLIER: u64 = 16807;

pub(crate) fn apply(model: &mut TypedModel) -> TractResult<()> {
    let streams = streams(model)?;
    let unseeded = streams.iter().filter(|info| info.draw.seed().is_none());
    let places: HashMap<String, u64> =
        unseeded.map(|info| info.draw.stream().into()).zip(0..).collect();
    map_draws(model, &mut |draw, _| {
        let unseeded_before = places.get(draw.stream()).copied().unwrap_or(0);
        Ok(draw.with_sequential(Arc::new(OnnxRuntime { unseeded_before })))
    })
}

/// Rewrites each standard Bernoulli node as ONNX Runtime computes it: `uniform > p`. That gives 1
/// with the probability `1 - p`, and exporters that were tested against it rely on that.
pub(crate) fn expand_bernoulli(model: &mut TypedModel) -> TractResult<()> {
    for id in 0..model.nodes.len() {
        bodies_mut(model.node_mut(id))?.into_iter().try_for_each(expand_bernoulli)?;
        let node = model.node(id);
        // With a time axis or a seed input it stays as it is, and is then refused.
        let is_expanded = |draw: &&Draw| {
            draw.provenance().onnx_op == Some(OnnxOp::Bernoulli)
                && !draw.is_noiseless()
                && draw.time_axis().is_none()
                && !draw.has_seed_input()
        };
        let Some(draw) = Draw::of(node.op()).filter(is_expanded) else { continue };

        let (mut patch, fact) = (TypedModelPatch::default(), &node.outputs[0].fact);
        let mut inputs = patch.taps(model, &node.inputs)?;
        let p = match draw.constants() {
            Some(p) => {
                let p = tensor0(p[0].to_f64() as f32);
                let p = patch.add_const(format!("{}.p", node.name), p)?;
                patch.wire_node(
                    format!("{}.all", node.name),
                    MultiBroadcastTo::new(fact.shape.clone()),
                    &[p],
                )?[0]
            }
            None => inputs.remove(draw.argument_inputs().start),
        };
        inputs.insert(0, p);
        let uniform = RandomLike::new(draw.as_uniform()?);
        let uniform = patch.wire_node(format!("{}.uniform", node.name), uniform, &inputs)?[0];
        let above = patch.wire_node(
            format!("{}.above", node.name),
            TypedBinOp(comp_gt(), None),
            &[uniform, p],
        )?;
        let output = patch.wire_node(&node.name, cast_op(fact.datum_type), &above)?[0];
        patch.shunt_outside(model, id.into(), output)?;
        let first_new = model.nodes.len();
        patch.apply(model)?;
        tract_random::internal::seal_from(model, first_new)?;
    }
    Ok(())
}

#[derive(Debug)]
struct OnnxRuntime {
    /// Added to the session seed, so that twin nodes differ.
    unseeded_before: u64,
}

impl Sequential for OnnxRuntime {
    fn name(&self) -> &str {
        Imitation::OnnxRuntime.name()
    }

    fn start(
        &self,
        draw: &Draw,
        session: &SessionSeed,
    ) -> TractResult<Option<Box<dyn SequentialState>>> {
        let seed = match draw.seed() {
            // x86-64 converts a float to 64 bits and keeps the low 32, which are 0 after an overflow.
            Some(Seed::Float(seed)) => {
                if seed.abs() < i64::MAX as f32 {
                    seed as i64 as u32
                } else {
                    0
                }
            }
            Some(seed) => seed.key() as u32,
            None => node_seed(session.given_or_entropy()?, self.unseeded_before),
        };
        Ok(Some(Box::new(Minstd(state_of(seed)))))
    }
}

/// The generator cannot start from 0, so it takes such a seed for 1.
fn state_of(seed: u32) -> u32 {
    (seed % MODULUS).max(1)
}

/// The seed of a node that has none of its own.
fn node_seed(session_seed: u64, unseeded_before: u64) -> u32 {
    // Otherwise the seeds 0 and 0 + 1 would give the first two nodes one stream.
    let first = if state_of(session_seed as u32) == 1 { 1 } else { session_seed };
    first.wrapping_add(unseeded_before) as u32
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

impl SequentialState for Minstd {
    fn fill(
        &mut self,
        _: SessionId,
        draw: &Draw,
        _: &[TValue],
        out: &mut Tensor,
    ) -> TractResult<()> {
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
