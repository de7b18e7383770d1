//! The numbers of other engines, for comparing an exported model with its original.
//!
//! These generators are sequential and use the system's `ln`, `sin` and `cos`: they keep the other
//! engine's values, not tract-random's promise of the same bits at any address on any machine.
//!
//! ```no_run
//! use tract_nnef::prelude::*;
//! use tract_random::prelude::*;
//! use tract_random_compat::{Imitation, imitate};
//!
//! let mut model = tract_random::nnef::load(&tract_nnef::nnef().with_tract_random(), "vae.nnef.tar")?;
//! imitate(&mut model, Imitation::Torch)?;
//! let mut session = model.into_optimized()?.into_runnable()?.spawn_seeded(0)?; // torch.manual_seed(0)
//! # TractResult::Ok(())
//! ```

/// Evaluates `$body` with `$slice` bound to the elements of an `f32` or `f64` tensor.
macro_rules! fill {
    ($tensor:expr, |$slice:ident| $body:expr) => {{
        let mut plain = $tensor.try_as_plain_ram_mut()?;
        match plain.as_slice_mut::<f32>() {
            Ok($slice) => $body,
            Err(_) => plain.as_slice_mut::<f64>().map(|$slice| $body)?,
        }
        Ok(())
    }};
}

mod lower;
mod onnxruntime;
mod torch;

use tract_nnef::internal::*;
use tract_random::internal::{BasicLaw, DrawInternals, StockTract};
use tract_random::transforms::map_draws;
use tract_random::{StreamInfo, streams};

pub use lower::lower_to_stock;
pub use torch::{torch_warnings, tract_random_torch_registry};

/// An engine whose numbers a model can draw.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Imitation {
    /// PyTorch on a CPU. The session seed is the argument of `torch.manual_seed`.
    Torch,
    /// ONNX Runtime on a CPU under Linux. A node keeps its own seed. The first node without one
    /// takes the session seed, the second that seed plus 1, and so on. A standard Bernoulli
    /// node gives 1 with the probability `1 - p`, as it does there.
    OnnxRuntime,
    /// Stock tract 0.23, for nodes that have their own seed. A session seed still wins.
    Tract,
}

impl Imitation {
    /// Every engine.
    pub const ALL: &[Imitation] = &[Imitation::Torch, Imitation::OnnxRuntime, Imitation::Tract];

    /// Its name as a node's `generator`.
    pub fn name(self) -> &'static str {
        match self {
            Imitation::Torch => "torch",
            Imitation::OnnxRuntime => "onnxruntime",
            Imitation::Tract => StockTract::NAME,
        }
    }

    /// The law of a node whose numbers this engine can give.
    fn law(self, draw: &tract_random::Draw, datum_type: DatumType) -> TractResult<BasicLaw> {
        let name = self.name();
        let others = match self {
            Imitation::Torch => ", and Bernoulli, Dropout, categorical and permutation draws",
            _ => "",
        };
        let law = BasicLaw::of(draw).with_context(|| {
            format!(
                "the generator {name} gives only uniform and normal values with constant parameters{others}"
            )
        })?;
        ensure!(
            matches!(datum_type, DatumType::F32 | DatumType::F64),
            "the generator {name} gives f32 and f64, not {}",
            tract_random::internal::dtype(datum_type)?
        );
        Ok(law)
    }

    fn check(self, info: &StreamInfo) -> TractResult<()> {
        let (draw, name) = (info.draw, self.name());
        ensure!(
            draw.time_axis().is_none() && !draw.has_seed_input(),
            "the generator {name} is sequential: it takes no time axis and no seed input"
        );
        match self {
            // An unseeded node has no numbers to keep.
            Imitation::Tract if draw.seed().is_none() => Ok(()),
            Imitation::Tract => self.law(draw, DatumType::F32).map(drop),
            Imitation::Torch if torch::discrete::covers(draw) => Ok(()),
            _ => self.law(draw, info.fact.datum_type).map(drop),
        }
    }
}

/// Makes the model draw another engine's numbers, or refuses a node for which it cannot.
///
/// Call it before the model is decluttered, which may drop a draw that the other engine makes.
pub fn imitate(model: &mut TypedModel, engine: Imitation) -> TractResult<()> {
    let mut changed = model.clone();
    if engine == Imitation::OnnxRuntime {
        onnxruntime::expand_bernoulli(&mut changed)?;
    }
    for info in streams(&changed)? {
        engine.check(&info).with_context(|| info.draw.to_string())?;
    }
    match engine {
        Imitation::Torch => torch::apply(&mut changed),
        Imitation::OnnxRuntime => onnxruntime::apply(&mut changed),
        Imitation::Tract => map_draws(&mut changed, &mut |draw, _| {
            Ok(if draw.seed().is_some() {
                draw.with_sequential(Arc::new(StockTract))
            } else {
                draw
            })
        }),
    }?;
    *model = changed;
    Ok(())
}

/// Completes a model that was read from NNEF with the generator `torch` or `onnxruntime`. Other
/// models are left as they are.
pub fn restore(model: &mut TypedModel) -> TractResult<()> {
    for engine in [Imitation::Torch, Imitation::OnnxRuntime] {
        let (stored, others): (Vec<_>, Vec<_>) = streams(model)?
            .into_iter()
            .partition(|info| info.draw.generator_name() == engine.name());
        if !stored.is_empty() {
            ensure!(
                others.is_empty(),
                "{} lacks the generator {}, which all nodes of a model must share",
                others[0].draw,
                engine.name()
            );
            return imitate(model, engine);
        }
    }
    Ok(())
}
