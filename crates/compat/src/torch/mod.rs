//! PyTorch has one generator for the whole program, so the draws are chained in the file's order.
//!
//! The first node, the leader, keeps the generator in its op state. Each other node has the one
//! before it as an input, and borrows the leader's generator when its turn comes.

pub(crate) mod discrete;
mod generator;
mod keep;
mod rewrites;

use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

use tract_nnef::internal::*;
use tract_random::internal::{DrawInternals, Order, Sequential, SequentialState, SessionSeed};
use tract_random::{Draw, StreamInfo, streams};

pub use keep::tract_random_torch_registry;
pub use rewrites::torch_warnings;

use crate::Imitation;
use generator::Generator;

/// The model's random nodes in the order of their file. A model that has lost one is refused.
fn in_order(model: &TypedModel) -> TractResult<Vec<StreamInfo<'_>>> {
    let mut streams = streams(model)?;
    // A Dropout's `order` counts the other random nodes before it.
    let place = |draw: &Draw| {
        (draw.provenance().order, !draw.is_dropout(), draw.provenance().dropout_index)
    };
    streams.sort_by_key(|info| place(info.draw));
    let counted = streams.iter().filter(|info| !info.draw.is_dropout()).count();
    let mut position = 0;
    for info in &streams {
        let draw = info.draw;
        ensure!(
            !info.in_body,
            "{draw} stands in a Scan or an If, where the generator torch cannot follow PyTorch's order"
        );
        let Order { index, count } = draw
            .provenance()
            .order
            .with_context(|| format!("{draw} has no `order`, which the generator torch needs"))?;
        ensure!(
            (index as usize, count as usize) == (position, counted),
            "{draw} is number {} of {count} random nodes in its ONNX file, but this model has {counted}: a draw that PyTorch makes \
             does not reach an output, or was optimised away before the generator was set",
            index + 1,
        );
        position += usize::from(!draw.is_dropout());
    }
    if let Some([first, second]) =
        streams.windows(2).find(|pair| place(pair[0].draw) == place(pair[1].draw))
    {
        bail!(
            "{} and {} have no `dropout_index`, so the generator torch cannot tell which draws first: convert the ONNX file again",
            first.draw,
            second.draw
        );
    }
    Ok(streams)
}

pub(crate) fn apply(model: &mut TypedModel) -> TractResult<()> {
    let streams = in_order(model)?;
    let random_nodes =
        model.nodes().iter().filter_map(|node| Some((Draw::of(node.op())?.stream(), node.id)));
    let ids: HashMap<&str, usize> = random_nodes.collect();
    let chain: Vec<usize> = streams.iter().map(|info| ids[info.draw.stream()]).collect();

    let leaders = Arc::default();
    for (position, &id) in chain.iter().enumerate() {
        let draw = Draw::of(model.node(id).op()).context("not a random node")?.clone();
        model.node_mut(id).op = draw
            .with_sequential(Arc::new(Torch {
                leaders: Arc::clone(&leaders),
                leads: position == 0,
            }))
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

impl Sequential for Torch {
    fn name(&self) -> &str {
        Imitation::Torch.name()
    }

    fn start(&self, _: &Draw, seed: &SessionSeed) -> TractResult<Option<Box<dyn SequentialState>>> {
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

impl SequentialState for Node {
    fn fill(
        &mut self,
        session: SessionId,
        draw: &Draw,
        arguments: &[TValue],
        out: &mut Tensor,
    ) -> TractResult<()> {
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
        if discrete::covers(draw) {
            *out = discrete::draw(
                &mut lock(&generator),
                draw,
                arguments,
                (out.datum_type(), out.shape()),
            )?;
            return Ok(());
        }
        let law = Imitation::Torch.law(draw, out.datum_type())?;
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
