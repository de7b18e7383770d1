//! ONNX's sequences: lists of tensors, each of which travels through a graph as one opaque scalar.

mod list;
mod tree;

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::ops::{check_declared, set_symbols, substitute};
use list::List;

/// The type of the scalar that holds a sequence. ONNX has no tensors of this type.
pub const SEQUENCE: DatumType = DatumType::Blob;

/// What a [`Sequence`] op does. A position counts from the end if it is negative.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Lists its inputs.
    Construct {},
    /// Cuts a tensor into parts of one length, or of each length in a list.
    Split {
        /// The axis that is cut.
        axis: usize,
        /// Whether the parts keep that axis. If not, each must have length 1.
        keep_axis: bool,
    },
    /// Takes a sequence, a tensor, and a position unless that is the end.
    Insert {},
    /// Takes a sequence and a position.
    Erase {},
    /// Gives the tensor at a position.
    At {},
    /// Gives the number of tensors.
    Length {},
    /// Joins the tensors.
    Concat {
        /// The axis of the result along which they lie.
        axis: usize,
        /// Whether that axis is a new one.
        new_axis: bool,
    },
}

impl Action {
    pub(crate) const TAGS: [&str; 7] =
        ["construct", "split", "insert", "erase", "at", "length", "concat"];
}

/// Builds or reads a sequence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sequence {
    /// What it does.
    pub action: Action,
    /// The type of its result, which is [`SEQUENCE`] for a sequence.
    pub datum_type: DatumType,
    /// The shape of its result, with a new symbol for each dimension that only the run will tell.
    pub shape: TVec<TDim>,
}

impl Sequence {
    /// An op whose result is a sequence.
    pub fn building(action: Action) -> Self {
        Sequence { action, datum_type: SEQUENCE, shape: tvec![] }
    }

    fn with_symbols(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Self> {
        Ok(Sequence { shape: substitute(&self.shape, values)?, ..self.clone() })
    }

    fn apply(&self, inputs: &[TValue], limit: Limit) -> TractResult<TValue> {
        let shared = |value: &TValue| value.clone().into_arc_tensor();
        let list = || List::of(&inputs[0]);
        Ok(match self.action {
            Action::Construct {} => List::new(inputs.iter().map(shared), limit)?.into_value(),
            Action::Split { axis, keep_axis } => {
                split(&inputs[0], &inputs[1], axis, keep_axis, limit)?.into_value()
            }
            Action::Insert {} => {
                let (list, item) = (list()?, shared(&inputs[1]));
                let at =
                    inputs.get(2).map_or(Ok(list.len()), |given| position(given, list, true))?;
                list.inserted(at, item, limit)?.into_value()
            }
            Action::Erase {} => list()?.erased(position(&inputs[1], list()?, false)?).into_value(),
            Action::At {} => list()?.get(position(&inputs[1], list()?, false)?).into_tvalue(),
            Action::Length {} => tensor0(list()?.len() as i64).into_tvalue(),
            Action::Concat { axis, new_axis } => {
                concat(&list()?.to_vec(), axis, new_axis, limit)?.into_tvalue()
            }
        })
    }
}

fn position(given: &Tensor, list: &List, may_be_end: bool) -> TractResult<usize> {
    let (given, len) = (given.cast_to_scalar::<i64>()?, list.len() as i64);
    ensure!(
        (-len..len + i64::from(may_be_end)).contains(&given),
        "a sequence of {len} tensors has no position {given}"
    );
    Ok((given + if given < 0 { len } else { 0 }) as usize)
}

fn split(
    tensor: &Tensor,
    lengths: &Tensor,
    axis: usize,
    keep_axis: bool,
    limit: Limit,
) -> TractResult<List> {
    let total =
        *tensor.shape().get(axis).with_context(|| format!("its input has no axis {axis}"))?;
    let given = lengths.cast_to::<i64>()?;
    let given = given.try_as_plain_ram()?.as_slice::<i64>()?;
    let lengths: Vec<usize> = match given {
        &[each] if lengths.rank() == 0 => {
            let each = usize::try_from(each)
                .ok()
                .filter(|&each| each > 0)
                .context("the length of its parts must be positive")?;
            limit.check_scratch(total.div_ceil(each), size_of::<Tensor>())?;
            (0..total).step_by(each).map(|start| each.min(total - start)).collect()
        }
        _ => given
            .iter()
            .map(|&len| usize::try_from(len))
            .collect::<Result<_, _>>()
            .context("a part has a negative length")?,
    };
    let sum = lengths.iter().try_fold(0usize, |sum, &len| sum.checked_add(len));
    ensure!(sum == Some(total), "the lengths {given:?} do not add up to {total}");
    let (mut list, mut start) = (List::default(), 0);
    for len in lengths {
        let mut part = tensor.slice(axis, start, start + len)?;
        if !keep_axis {
            part.remove_axis(axis)?;
        }
        (list, start) = (list.inserted(list.len(), part.into(), limit)?, start + len);
    }
    Ok(list)
}

fn concat(parts: &[Arc<Tensor>], axis: usize, new_axis: bool, limit: Limit) -> TractResult<Tensor> {
    let first = parts.first().context("the sequence is empty, so its tensors have no shape")?;
    let mut shape = first.shape().to_vec();
    ensure!(axis < shape.len() + usize::from(new_axis), "its tensors have no axis {axis}");
    let fits = |part: &&Arc<Tensor>| {
        let agrees =
            |other: usize| other == axis && !new_axis || part.shape()[other] == shape[other];
        part.datum_type() == first.datum_type()
            && part.rank() == shape.len()
            && (0..shape.len()).all(agrees)
    };
    if let Some(odd) = parts.iter().find(|part| !fits(part)) {
        let how = if new_axis { "stacked".into() } else { format!("joined along axis {axis}") };
        bail!("tensors of the shapes {shape:?} and {:?} cannot be {how}", odd.shape());
    }
    if new_axis {
        shape.insert(axis, parts.len());
    } else {
        shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
    }
    ensure!(first.datum_type().is_copy(), "it joins numbers and booleans only");
    limit.check_room(first.datum_type(), &shape)?;
    let mut joined = Tensor::zero_dt(first.datum_type(), &shape)?;
    if joined.len() > 0 {
        let (rows, mut rest) = (shape[..axis].iter().product::<usize>(), joined.as_bytes_mut());
        for (row, part) in (0..rows)
            .flat_map(|row| parts.iter().filter(|part| part.len() > 0).map(move |part| (row, part)))
        {
            let width = part.as_bytes().len() / rows;
            let (place, after) = rest.split_at_mut(width);
            place.copy_from_slice(&part.as_bytes()[row * width..][..width]);
            rest = after;
        }
    }
    Ok(joined)
}

impl Op for Sequence {
    fn name(&self) -> StaticName {
        "Sequence".into()
    }

    fn mints_runtime_symbols(&self) -> bool {
        self.shape.iter().any(|dim| matches!(dim, TDim::Sym(_)))
    }

    op_as_typed_op!();
}

impl EvalOp for Sequence {
    // NNEF has no constant that holds a sequence.
    not_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let result = self.apply(&inputs, Limit::of(ctx))?;
        ensure!(
            result.datum_type() == self.datum_type,
            "its result is {:?}, not {:?}",
            result.datum_type(),
            self.datum_type
        );
        check_declared(&self.shape, result.shape(), ctx.symbols)?;
        Ok(tvec![result])
    }
}

impl TypedOp for Sequence {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let counts = match self.action {
            Action::Construct {} => 0..=usize::MAX,
            Action::Length {} | Action::Concat { .. } => 1..=1,
            Action::Insert {} => 2..=3,
            Action::Split { .. } | Action::Erase {} | Action::At {} => 2..=2,
        };
        ensure!(counts.contains(&inputs.len()), "it cannot take {} inputs", inputs.len());
        Ok(tvec![self.datum_type.fact(&self.shape)])
    }

    set_symbols!();
    as_op!();
}
