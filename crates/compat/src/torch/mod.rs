//! PyTorch has one generator for the whole program, so the draws are chained in the file's order.
//!
//! The first node, the leader, keeps the generator in its op state. Each other node has the one
//! before it as an input, and borrows the leader's generator when its turn comes.

mod generator;
mod keep;

use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

use tract_nnef::internal::*;
use tract_random::engine::{Engine, EngineState, SessionSeed};
use tract_random::{Draw, streams};

pub use keep::tract_random_torch_registry;

use crate::Imitation;
use generator::Generator;

pub(crate) fn apply(model: &mut TypedModel) -> TractResult<()> {
    let streams = streams(model)?;
    for (position, info) in streams.iter().enumerate() {
        let draw = info.draw;
        ensure!(
            !info.in_body,
            "{draw} stands in a Scan or an If, where the generator torch cannot follow PyTorch's order"
        );
        let order = draw
            .order()
            .with_context(|| format!("{draw} has no `order`, which the generator torch needs"))?;
        ensure!(
            (order.index as usize, order.count as usize) == (position, streams.len()),
            "{draw} is number {} of {} random nodes in its ONNX file, but this model has {}: a draw that PyTorch makes \
             does not reach an output, or was optimised away before the generator was set",
            order.index + 1,
            order.count,
            streams.len()
        );
    }
    let random_nodes =
        model.nodes().iter().filter_map(|node| Some((Draw::of(node.op())?.stream(), node.id)));
    let ids: HashMap<&str, usize> = random_nodes.collect();
    let chain: Vec<usize> = streams.iter().map(|info| ids[info.draw.stream()]).collect();

    let leaders = Arc::default();
    for (position, &id) in chain.iter().enumerate() {
        let draw = Draw::of(model.node(id).op()).context("not a random node")?.clone();
        model.node_mut(id).op = draw
            .with_engine(Arc::new(Torch { leaders: Arc::clone(&leaders), leads: position == 0 }))
            .into_op();
        if let Some(&before) = chain[..position].last() {
            model.add_edge(before.into(), InletId::new(id, model.node(id).inputs.len()))?;
        }
    }
    keep::keep_alive(model, &chain)?;
    model.eval_order().context("the random nodes' `order` contradicts the flow of data")?;
    Ok(())
}

/// The generator of each session of one model. The leader enters it here when it draws, and the
/// other nodes look it up.
type Leaders = Arc<Mutex<HashMap<SessionId, Weak<Mutex<Generator>>>>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
struct Torch {
    leaders: Leaders,
    leads: bool,
}

impl Engine for Torch {
    fn name(&self) -> &str {
        Imitation::Torch.name()
    }

    fn start(&self, _: &Draw, seed: &SessionSeed) -> TractResult<Option<Box<dyn EngineState>>> {
        let own = self
            .leads
            .then(|| seed.given_or_entropy().map(|seed| Arc::new(Mutex::new(Generator::new(seed)))))
            .transpose()?;
        Ok(Some(Box::new(Node { leaders: self.leaders.clone(), own })))
    }
}

#[derive(Debug)]
struct Node {
    leaders: Leaders,
    /// The generator, if this node is the leader.
    own: Option<Arc<Mutex<Generator>>>,
}

/// A cloned session gets a generator of its own.
impl Clone for Node {
    fn clone(&self) -> Self {
        Node {
            leaders: self.leaders.clone(),
            own: self.own.as_ref().map(|own| Arc::new(Mutex::new(lock(own).clone()))),
        }
    }
}

impl EngineState for Node {
    fn fill(&mut self, session: SessionId, draw: &Draw, out: &mut Tensor) -> TractResult<()> {
        let law = Imitation::Torch.law(draw, out.datum_type())?;
        let generator = {
            let mut leaders = lock(&self.leaders);
            if let Some(own) = &self.own
                && leaders.insert(session, Arc::downgrade(own)).is_none()
            {
                leaders.retain(|_, generator| generator.strong_count() > 0);
            }
            leaders
                .get(&session)
                .and_then(Weak::upgrade)
                .context("the model's first random node has not drawn")?
        };
        fill!(out, |out| lock(&generator).sample(law, out))
    }

    fn save(&self) -> Vec<u32> {
        self.own.as_ref().map_or(vec![], |own| lock(own).save())
    }

    fn load(&mut self, words: &[u32]) -> TractResult<()> {
        if let Some(own) = &self.own {
            *lock(own) =
                Generator::load(words).context("it is not the state of PyTorch's generator")?;
        }
        Ok(())
    }
}
