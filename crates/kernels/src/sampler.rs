//! A distribution with its parameters, and the calls that fill memory from it.

use std::mem::MaybeUninit;
use std::sync::Arc;

use ndarray::ArrayD;

use crate::arguments::{Arguments, Precomputed};
use crate::batch::{BATCH, Batch};
use crate::error::try_vec;
use crate::generator::ADDRESSES;
use crate::shape_rule::ShapeRule;
use crate::simd::zeroed;
use crate::{DType, Distribution, Element, Error, Parameter, Result, Stream, Unit};

/// A distribution with values for its parameters, made by a function of [`distributions`].
///
/// Scalar parameters are checked when it is made. The elements of tensors are checked as they are
/// used; after such an error the output's contents are unspecified.
///
/// [`distributions`]: crate::distributions
#[derive(Debug, Clone)]
pub struct Sampler<'a> {
    distribution: &'static Distribution,
    parameters: Vec<Parameter<'a>>,
    precomputed: Option<Arc<Precomputed>>,
    is_noiseless: bool,
}

impl<'a> Sampler<'a> {
    /// A sampler from all of the distribution's parameters, in order.
    pub fn new(
        distribution: &'static Distribution,
        parameters: impl IntoIterator<Item = Parameter<'a>>,
    ) -> Result<Self> {
        let parameters: Vec<_> = parameters.into_iter().collect();
        let (wanted, given) = (distribution.parameters.len(), parameters.len());
        if wanted != given {
            return Err(Error::Name(format!(
                "{distribution} takes {wanted} parameters, not {given}"
            )));
        }
        let mut sampler =
            Sampler { distribution, parameters, precomputed: None, is_noiseless: false };
        sampler.rule().check_ranks()?;
        sampler.check_scalars(None)?;
        let precomputed = (distribution.method.precompute)(&sampler.arguments(None, &[], 0))?;
        sampler.precomputed = precomputed.map(Arc::new);
        Ok(sampler)
    }

    /// A sampler by name. Parameters that have a default may be left out.
    ///
    /// ```
    /// # use tract_random_kernels::Sampler;
    /// let sampler = Sampler::named("gamma", [("alpha", 2.5.into())])?;
    /// # Ok::<(), tract_random_kernels::Error>(())
    /// ```
    pub fn named<'n>(
        distribution: &str,
        parameters: impl IntoIterator<Item = (&'n str, Parameter<'a>)>,
    ) -> Result<Self> {
        let distribution = Distribution::named(distribution)?;
        Sampler::new(distribution, distribution.arrange(parameters, Parameter::from)?)
    }

    /// What it draws from.
    pub fn distribution(&self) -> &'static Distribution {
        self.distribution
    }

    /// The parameters, in the distribution's order.
    pub fn parameters(&self) -> &[Parameter<'a>] {
        &self.parameters
    }

    /// The sampler that gives the same values for every stream, after the same checks.
    ///
    /// A continuous distribution gives its mean, or its median where it has no finite mean. A discrete
    /// one gives its likeliest value, and the lowest of several. A permutation is the identity.
    ///
    /// ```
    /// # use tract_random_kernels::distributions::poisson;
    /// let x = poisson(&[0.5, 3.0, 3.5])?.without_noise().sample::<u8>(0, &[3])?;
    /// assert_eq!(x.as_slice().unwrap(), [0, 2, 3]);
    /// # Ok::<(), tract_random_kernels::Error>(())
    /// ```
    #[must_use]
    pub fn without_noise(self) -> Self {
        Sampler { is_noiseless: true, ..self }
    }

    /// Refuses an output type that the distribution does not give or the scalar parameters exceed.
    pub fn check_dtype(&self, dtype: DType) -> Result<()> {
        self.distribution.check_dtype(dtype)?;
        self.check_scalars(Some(dtype))
    }

    fn rule(&self) -> ShapeRule<'_> {
        let Distribution { core, parameters, .. } = self.distribution;
        ShapeRule { output: *core, infos: parameters, parameters: &self.parameters }
    }

    fn arguments<'s>(
        &'s self,
        dtype: Option<DType>,
        shape: &'s [usize],
        start: usize,
    ) -> Arguments<'s> {
        let precomputed = self.precomputed.as_deref();
        Arguments { rule: self.rule(), precomputed, dtype, shape, start }
    }

    /// Checks each scalar parameter, and if there is no tensor, how they go together.
    fn check_scalars(&self, dtype: Option<DType>) -> Result<()> {
        let (arguments, mut has_tensor) = (self.arguments(dtype, &[], 0), false);
        for (position, info) in self.distribution.parameters.iter().enumerate() {
            if !self.parameters[position].shape().is_empty() {
                has_tensor = true;
            } else if info.domain.whole {
                arguments.whole_scalar(position)?;
            } else {
                arguments.real(position, 0)?;
            }
        }
        if has_tensor { Ok(()) } else { (self.distribution.method.check_scalars)(&arguments) }
    }

    /// Refuses an output shape that the parameters do not fit, and returns its number of elements.
    pub fn check_shape(&self, shape: &[usize]) -> Result<usize> {
        self.rule().check_output(shape)
    }

    /// How many consecutive elements of such an output are drawn together. A range that holds only
    /// a part of such a unit takes the time of the whole unit.
    pub fn unit_len(&self, shape: &[usize]) -> usize {
        self.rule().unit_len(shape)
    }

    /// A new array of this shape.
    pub fn sample<T: Element>(
        &self,
        stream: impl Into<Stream>,
        shape: &[usize],
    ) -> Result<ArrayD<T>> {
        self.new_array(shape, |out| self.fill_range(stream, shape, 0, out))
    }

    /// [`sample`](Self::sample), on rayon's current pool.
    #[cfg(feature = "parallel")]
    pub fn par_sample<T: Element>(
        &self,
        stream: impl Into<Stream>,
        shape: &[usize],
    ) -> Result<ArrayD<T>> {
        self.new_array(shape, |out| self.par_fill(stream, shape, out))
    }

    fn new_array<T: Element>(
        &self,
        shape: &[usize],
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<ArrayD<T>> {
        let mut values = try_vec(T::default(), self.check_shape(shape)?)?;
        fill(&mut values)?;
        ArrayD::from_shape_vec(shape, values).map_err(|error| Error::Shape(error.to_string()))
    }

    /// Fills `out` as a tensor with one axis.
    pub fn fill<T: Element>(&self, stream: impl Into<Stream>, out: &mut [T]) -> Result<()> {
        self.fill_range(stream, &[out.len()], 0, out)
    }

    /// Fills `out` with the elements from `start` on, in row-major order, of a tensor of `shape`.
    pub fn fill_range<T: Element>(
        &self,
        stream: impl Into<Stream>,
        shape: &[usize],
        start: usize,
        out: &mut [T],
    ) -> Result<()> {
        let stream = stream.into();
        self.fill_segment(
            stream.with_offset(stream.offset.saturating_add(start as u64)),
            shape,
            start,
            out,
        )
    }

    /// Like [`fill_range`](Self::fill_range), but the range is addressed as a tensor of its own:
    /// `start` only chooses the parameters' elements. This gives each row of a batch its own stream.
    fn fill_segment<T: Element>(
        &self,
        stream: impl Into<Stream>,
        shape: &[usize],
        start: usize,
        out: &mut [T],
    ) -> Result<()> {
        let (mut stream, unit) = (stream.into(), self.unit_len(shape));
        self.check_range(stream, shape, start, out.len(), unit)?;
        self.distribution.check_dtype(T::DTYPE)?;
        if out.is_empty() {
            return self.check_scalars(Some(T::DTYPE));
        }
        if unit == 1 {
            return self.fill_units(stream, shape, start, out);
        }
        // A unit that the range cuts through is drawn whole, and its part is copied.
        let (mut start, mut out) = (start, out);
        while !out.is_empty() {
            let skipped = start % unit;
            let is_partial = skipped > 0 || out.len() < unit;
            let (piece, rest) = out.split_at_mut(if is_partial {
                out.len().min(unit - skipped)
            } else {
                out.len() / unit * unit
            });
            if is_partial {
                let mut whole = try_vec(T::default(), unit)?;
                self.fill_units(
                    stream.with_offset(stream.offset - skipped as u64),
                    shape,
                    start - skipped,
                    &mut whole,
                )?;
                piece.copy_from_slice(&whole[skipped..][..piece.len()]);
            } else {
                self.fill_units(stream, shape, start, piece)?;
            }
            stream.offset += piece.len() as u64;
            (start, out) = (start + piece.len(), rest);
        }
        Ok(())
    }

    /// [`fill_segment`](Self::fill_segment) for memory that is not initialised. Unless it fails, it
    /// writes every element.
    fn fill_segment_uninit<T: Element>(
        &self,
        stream: Stream,
        shape: &[usize],
        start: usize,
        out: &mut [MaybeUninit<T>],
    ) -> Result<()> {
        if out.len() < BATCH || self.is_noiseless || self.distribution.unit() != Unit::Element {
            return self.fill_segment(stream, shape, start, zeroed(out));
        }
        self.check_range(stream, shape, start, out.len(), 1)?;
        self.distribution.check_dtype(T::DTYPE)?;
        // Each batch is initialised just before it is filled, so that memory is fetched only once.
        let started = self.distribution.method.run_started;
        let started = started.filter(|_| matches!(T::DTYPE, DType::F32 | DType::F64));
        for (done, batch) in Batch::cover(stream, stream.offset, out.len()) {
            let (start, piece) = (start + done, &mut out[done..][..batch.live.len()]);
            match started.filter(|_| piece.len() == BATCH) {
                Some((from, run)) => {
                    let arguments = self.arguments(Some(T::DTYPE), shape, start);
                    run(&batch, &arguments, T::as_output(batch.start(from, piece)))?
                }
                None => self.fill_units(
                    stream.with_offset(stream.offset + done as u64),
                    shape,
                    start,
                    zeroed(piece),
                )?,
            }
        }
        Ok(())
    }

    /// Fills the whole tensor on rayon's current pool, with the values that one thread gives.
    #[cfg(feature = "parallel")]
    pub fn par_fill<T: Element>(
        &self,
        stream: impl Into<Stream>,
        shape: &[usize],
        out: &mut [T],
    ) -> Result<()> {
        use rayon::prelude::*;
        if self.check_shape(shape)? != out.len() {
            return Err(Error::Shape(format!(
                "{} elements do not make a tensor of shape {shape:?}",
                out.len()
            )));
        }
        let (stream, piece) = (stream.into(), (8 * BATCH).next_multiple_of(self.unit_len(shape)));
        if out.len() <= piece {
            return self.fill_range(stream, shape, 0, out);
        }
        let pieces = out.par_chunks_mut(piece).enumerate();
        pieces
            .find_map_first(|(index, out)| self.fill_range(stream, shape, index * piece, out).err())
            .map_or(Ok(()), Err)
    }

    fn check_range(
        &self,
        stream: Stream,
        shape: &[usize],
        start: usize,
        len: usize,
        unit: usize,
    ) -> Result<()> {
        let total = self.check_shape(shape)?;
        let problem = if start.checked_add(len).is_none_or(|end| end > total) {
            format!("{len} elements from {start} on are not within the shape {shape:?}")
        } else if stream.offset.saturating_add(len as u64) > ADDRESSES {
            "a draw has at most 2^48 elements".into()
        } else if unit > 1 && stream.offset % unit as u64 != (start % unit) as u64 {
            format!("the stream's offset cuts through {unit} elements that are drawn together")
        } else {
            return Ok(());
        };
        Err(Error::Shape(problem))
    }

    /// Fills a range that starts and ends on the edge of a unit.
    fn fill_units<T: Element>(
        &self,
        stream: Stream,
        shape: &[usize],
        start: usize,
        out: &mut [T],
    ) -> Result<()> {
        let arguments = self.arguments(Some(T::DTYPE), shape, start);
        let method = &self.distribution.method;
        let run = if self.is_noiseless { method.run_noiseless } else { method.run };
        run(stream, &arguments, T::as_output(out))
    }
}

/// Fills `out` from the stream's offset on, with the parameters that the elements from `start` on
/// have in a tensor of `shape`. Unless it fails, it writes every element.
pub fn fill_segment<T: Element>(
    sampler: &Sampler,
    stream: Stream,
    shape: &[usize],
    start: usize,
    out: &mut [MaybeUninit<T>],
) -> Result<()> {
    sampler.fill_segment_uninit(stream, shape, start, out)
}

/// Fills `out` with the first `width` elements of the stream's draw, then of the next draws. It takes about
/// as long as one draw of that length. `width` is a power of two from 4 on.
///
/// It tells whether it did so. It serves the default generator, scalar parameters and values that are drawn one by
/// one, and gives up where any of the draws would fail.
pub fn fill_draws<T: Element>(
    sampler: &Sampler,
    stream: Stream,
    width: usize,
    out: &mut [T],
) -> bool {
    let is_served = !sampler.is_noiseless
        && sampler.parameters.iter().all(|parameter| parameter.shape().is_empty())
        && sampler.distribution.check_dtype(T::DTYPE).is_ok();
    let (shape, run) = ([out.len()], sampler.distribution.method.run_batch.filter(|_| is_served));
    run.zip(Batch::of_draws(stream, width, out.len())).is_some_and(|(run, batch)| {
        run(&batch, &sampler.arguments(Some(T::DTYPE), &shape, 0), T::as_output(out)).is_ok()
    })
}
