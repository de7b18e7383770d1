use super::prelude::*;
use crate::Element;
use crate::dtype::typed;
use crate::error::try_vec;
use crate::parameter::Contents;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "shuffle",
    summary: "The slices of x along an axis, in a random order",
    parameters: &[
        ParameterInfo::new("x", Domain::EXTENDED).with_role(Role::Data),
        ParameterInfo::new("axis", Domain::whole(-64.0, 64.0, "an axis of x"))
            .with_default(0.0)
            .with_role(Role::Axis),
    ],
    support: Support::Data,
    core: OutputCore::Tensor,
    method: Method::joint::<Shuffle>(),
};

/// The slices of `x` along `axis` in a random order, each kept whole. The output has the shape and
/// the type of `x`.
///
/// The order is the [`permutation`](super::permutation) of the same stream, so tensors that are
/// shuffled with one stream stay aligned.
///
/// ```
/// # use tract_random_kernels::distributions::shuffle;
/// let x = tract_random_kernels::ndarray::array![[1, 1], [2, 2], [3, 3]];
/// let y = shuffle(&x, 0)?.sample::<i32>(42, &[3, 2])?;
/// assert!(y.sum() == 12 && y.rows().into_iter().all(|row| row[0] == row[1]));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn shuffle<'a>(x: impl Into<Parameter<'a>>, axis: i32) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [x.into(), axis.into()])
}

struct Shuffle;

/// The index of the slice that each place gets, and the number of elements in a slice.
struct Order {
    sources: Vec<u32>,
    slice_len: usize,
}

impl Joint for Shuffle {
    type Prepared = Order;

    fn check(_: Stream, arguments: &Arguments, _: usize) -> Result<()> {
        let (axis, rank) = (arguments.whole_scalar(1)?, arguments.shape.len() as i128);
        if !(-rank..rank).contains(&axis) {
            return Err(arguments.refuse_at(1, 0, format!("x has {rank} axes")));
        }
        Ok(())
    }

    fn prepare(stream: Stream, arguments: &Arguments, _: usize) -> Result<Order> {
        let shape = arguments.shape;
        let axis = arguments.whole_scalar(1)?.rem_euclid(shape.len() as i128) as usize;
        let mut sources = try_vec(0u32, shape[axis])?;
        super::permutation::fill_rows(stream, shape[axis], &mut sources)?;
        Ok(Order { sources, slice_len: shape[axis + 1..].iter().product() })
    }

    fn fill(_: Stream, arguments: &Arguments, order: Order, out: Output) -> Result<()> {
        let x = arguments.parameter(0);
        typed!(Output, out, |out| rearrange(x, &order.sources, order.slice_len, out))
    }

    /// The whole tensor is one slice, which stays in its place.
    fn noiseless(arguments: &Arguments, out: Output) -> Result<()> {
        let (x, len) = (arguments.parameter(0), out.len());
        typed!(Output, out, |out| rearrange(x, &[0], len, out))
    }
}

fn rearrange<T: Element>(
    x: &Parameter,
    order: &[u32],
    slice_len: usize,
    out: &mut [T],
) -> Result<()> {
    let (Contents::Tensor(values), Some(given)) = (&x.contents, x.dtype()) else {
        unreachable!("x has an axis")
    };
    let wrong_type = || Error::OutputType {
        distribution: "shuffle",
        dtype: T::DTYPE,
        offered: format!("the type of x, {given}"),
    };
    let blocks = T::from_values(values).ok_or_else(wrong_type)?.chunks(order.len() * slice_len);
    for (from, to) in blocks.zip(out.chunks_mut(order.len() * slice_len)) {
        for (&source, to) in order.iter().zip(to.chunks_mut(slice_len)) {
            to.copy_from_slice(&from[source as usize * slice_len..][..slice_len]);
        }
    }
    Ok(())
}
