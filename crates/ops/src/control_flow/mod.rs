//! Ops that hold subgraphs: If, Loop and Scan. Whatever walks into bodies does so through here.

mod branch;
mod looping;
mod running;

use std::ops::Range;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_nnef::tract_core::ops::scan::{self, InputMapping, OptScan, Scan};
use tract_nnef::tract_core::ops::submodel::SubmodelOp;
use tract_random_engine::recurrence;
use tract_random_engine::sealed::Inner;
use tract_random_engine::sealing::ScanState;

pub use branch::{Branch, If};
pub use looping::Loop;
use running::BodyState;
pub use running::mentioned_symbols;

use crate::draw::Draw;

/// An op that holds subgraphs, as seen by what reads them.
#[derive(Debug, Clone)]
pub struct Subgraphs<'m> {
    /// Its bodies.
    pub bodies: TVec<&'m TypedModel>,
    /// Whether it may run a body several times in one evaluation.
    pub repeats: bool,
}

/// An op whose bodies can be changed.
trait Editable {
    fn bodies_mut(&mut self) -> TVec<&mut TypedModel>;

    /// Feeds these new last inputs of the node to as many new last inputs of each body.
    fn capture(&mut self, slots: Range<usize>);
}

impl Editable for Scan {
    fn bodies_mut(&mut self) -> TVec<&mut TypedModel> {
        self.decluttered = false;
        tvec![&mut self.body]
    }

    fn capture(&mut self, slots: Range<usize>) {
        self.input_mapping.extend(slots.map(|_| InputMapping::Full));
    }
}

/// The graphs directly inside a node. Most nodes have none.
pub fn subgraphs(node: &TypedNode) -> Subgraphs<'_> {
    let op = node.inner();
    let (bodies, repeats) = if let Some(op) = op.downcast_ref::<If>() {
        (op.branches().iter().map(|branch| &branch.body).collect(), false)
    } else if let Some(op) = op.downcast_ref::<Loop>() {
        (tvec![op.body()], true)
    } else if let Some(op) = op.downcast_ref::<Scan>() {
        (tvec![&op.body], true)
    } else if let Some(op) = op.downcast_ref::<OptScan>() {
        (tvec![op.plan.model()], true)
    } else if let Some(op) = op.downcast_ref::<IfThenElse>() {
        (tvec![&op.then_body, &op.else_body], false)
    } else {
        (op.downcast_ref::<SubmodelOp>().map(SubmodelOp::model).into_iter().collect(), false)
    };
    Subgraphs { bodies, repeats }
}

/// The node's op, for changing its bodies. Random nodes in a body that cannot be changed are refused.
fn editable(node: &mut TypedNode) -> TractResult<Option<&mut dyn Editable>> {
    if let Some(stock) = node.op_as::<IfThenElse>() {
        node.op = Box::new(If::from(stock.clone()));
    }
    if node.op_is::<If>() {
        return Ok(node.op_as_mut::<If>().map(|op| op as _));
    } else if node.op_is::<Loop>() {
        return Ok(node.op_as_mut::<Loop>().map(|op| op as _));
    } else if node.inner_is::<Scan>() {
        return Ok(node.inner_as_mut::<Scan>().map(|op| op as _));
    }
    if !subgraphs(node).bodies.is_empty() && holds_draws(node) {
        ensure!(
            !node.op_is::<SubmodelOp>(),
            "{node} is a submodel, whose random nodes cannot be changed"
        );
        bail!("{node} is already optimised: change random nodes before `into_optimized`");
    }
    Ok(None)
}

/// The graphs directly inside a node, for changing.
pub fn bodies_mut(node: &mut TypedNode) -> TractResult<TVec<&mut TypedModel>> {
    Ok(editable(node)?.map_or(tvec![], Editable::bodies_mut))
}

/// Tells a node that it is about to get this many more inputs, which its bodies already have.
pub(crate) fn capture(node: &mut TypedNode, count: usize) -> TractResult<()> {
    let first = node.inputs.len();
    editable(node)?.context("it has no body")?.capture(first..first + count);
    Ok(())
}

/// The sessions in which a node runs its bodies. Random nodes in a body without one are refused.
pub(crate) fn sessions<'s>(
    node: &TypedNode,
    state: Option<&'s mut dyn OpState>,
) -> TractResult<&'s mut [TypedSimpleState]> {
    fn inside(state: &mut dyn OpState) -> Option<&mut [TypedSimpleState]> {
        if state.is::<ScanState>() {
            Some(std::slice::from_mut(&mut state.downcast_mut::<ScanState>()?.session))
        } else if state.is::<BodyState>() {
            Some(&mut state.downcast_mut::<BodyState>()?.sessions)
        } else {
            Some(std::slice::from_mut(&mut state.downcast_mut::<scan::State>()?.model_state))
        }
    }
    let sessions = state.and_then(inside);
    ensure!(
        sessions.is_some() || !holds_draws(node),
        "{node} holds random nodes in a body that no seed reaches"
    );
    Ok(sessions.unwrap_or_default())
}

/// Makes these nodes, and all in their bodies, read their initial state on each evaluation.
pub fn carry_nothing(nodes: &mut [TypedNode]) {
    for node in nodes {
        if let Some(op) = node.op_as_mut::<Loop>() {
            op.carries_over = false;
        } else if let Some(op) = node.inner_as_mut::<Scan>() {
            op.reset_every_turn = true;
            // An If and a Loop see to their own bodies.
            carry_nothing(&mut op.body.nodes);
        }
    }
}

/// Tells the random nodes of a Scan's body where they stand.
pub fn mark_scanned(body: &mut TypedModel) -> TractResult<()> {
    for node in body.nodes.iter_mut().filter(|node| !node.op_is::<SubmodelOp>()) {
        if let Some(mut draw) = Draw::of(node.op()).cloned() {
            draw.addressing.from_scan = true;
            node.op = draw.into_op();
        } else if holds_draws(node) {
            bodies_mut(node)?.into_iter().try_for_each(mark_scanned)?;
        }
    }
    Ok(())
}

/// Gives a model that was not typed by our importer the same recurrent state as one that was.
pub(crate) fn follow_initial_states(model: &mut TypedModel) -> TractResult<()> {
    for node in model.nodes_mut().iter_mut().filter(|node| !node.op_is::<SubmodelOp>()) {
        let is_scan = node.inner_is::<Scan>();
        for body in bodies_mut(node)? {
            if is_scan {
                mark_scanned(body)?;
            }
            carry_nothing(&mut body.nodes);
            follow_initial_states(body)?;
        }
    }
    for id in 0..model.nodes.len() {
        recurrence::follow_initial_state(model, id);
    }
    Ok(())
}

/// Whether the node is random, or has a random node in a body.
pub(crate) fn holds_draws(node: &TypedNode) -> bool {
    Draw::of(node.op()).is_some_and(|draw| !draw.is_noiseless())
        || subgraphs(node).bodies.iter().any(|body| body.nodes().iter().any(holds_draws))
}

/// Undoes `set_no_carry`, for the Scans and recurrent layers whose initial state is constant.
pub fn set_carry(model: &mut TypedModel) {
    for id in 0..model.nodes.len() {
        match model.node_mut(id).op_as_mut::<Loop>() {
            Some(op) => op.carries_over = op.may_carry_over,
            None => recurrence::carry_if_constant(model, id),
        }
    }
}
