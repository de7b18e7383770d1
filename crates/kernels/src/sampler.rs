//! A distribution with its parameters, and the calls that fill memory from it.

use std::sync::Arc;

use ndarray::ArrayD;

use crate::arguments::Arguments;
use crate::batch::{Batch, Column, Lanes};
use crate::broadcast::{broadcasts, volume};
use crate::description::{DrawReals, Method};
use crate::dtype::Output;
use crate::error::try_vec;
use crate::generator::ADDRESSES;
use crate::math::Real;
use crate::methods::table::Table;
use crate::{DType, Distribution, Element, Error, Number, Parameter, Result, Role, Stream, Unit};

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
    pub(crate) table: Option<Arc<Table>>,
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
        for (info, parameter) in distribution.parameters.iter().zip(&parameters) {
            let needed = match info.role {
                Role::Classes | Role::Data if parameter.shape().is_empty() => {
                    "a tensor with an axis or more"
                }
                Role::Flag | Role::Axis if !parameter.shape().is_empty() => "a single number",
                _ => continue,
            };
            return Err(Error::Shape(format!("{} must be {needed}", info.name)));
        }
        let mut sampler = Sampler { distribution, parameters, table: None };
        sampler.check_scalars(None)?;
        if let (Method::Tabulated(_, tabulate), Some(numbers)) =
            (&distribution.method, sampler.numbers())
        {
            sampler.table = tabulate(&numbers).map(Arc::new);
        }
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

    fn numbers(&self) -> Option<Vec<Number>> {
        self.parameters.iter().map(Parameter::as_number).collect()
    }

    /// Refuses an output type that the distribution does not give or the scalar parameters exceed.
    pub fn check_dtype(&self, dtype: DType) -> Result<()> {
        self.distribution.check_dtype(dtype)?;
        self.check_scalars(Some(dtype))
    }

    fn check_scalars(&self, dtype: Option<DType>) -> Result<()> {
        let arguments = Arguments { sampler: self, dtype, shape: &[], start: 0 };
        for (position, info) in self.distribution.parameters.iter().enumerate() {
            if self.parameters[position].shape().is_empty() {
                if info.domain.whole {
                    arguments.setting(position).map(drop)
                } else {
                    arguments.real(position, 0).map(drop)
                }?;
            }
        }
        if self.parameters.iter().any(|parameter| !parameter.shape().is_empty()) {
            return Ok(());
        }
        let empty = Batch::run(Stream::new(0), 0, 0);
        match self.distribution.method {
            Method::Reals(_, double) if arguments.float_type() == DType::F64 => {
                double(&empty, &arguments, &mut Lanes::new())
            }
            Method::Reals(single, _) => single(&empty, &arguments, &mut Lanes::new()),
            Method::Wholes(draw) | Method::Tabulated(draw, _) => {
                draw(&empty, &arguments, Output::I64(&mut []))
            }
            Method::Units(..) => Ok(()),
        }
    }

    /// Refuses an output shape that the parameters do not fit, and returns its number of elements.
    pub fn check_shape(&self, shape: &[usize]) -> Result<usize> {
        let len = volume(shape)?;
        for (info, parameter) in self.distribution.parameters.iter().zip(&self.parameters) {
            let given = parameter.shape();
            if given.is_empty() {
                continue;
            }
            let fits = match info.role {
                Role::Classes => broadcasts(&given[..given.len() - 1], self.rows(shape)),
                Role::Data => given == shape,
                _ => broadcasts(given, shape),
            };
            if !fits {
                return Err(Error::Shape(format!(
                    "{} has the shape {given:?}, which does not fit the output's {shape:?}",
                    info.name
                )));
            }
        }
        Ok(len)
    }

    /// The axes of the output that count rows: all but the last, or all of them if there are
    /// classes along one more axis, which asks for one sample per row.
    pub(crate) fn rows<'s>(&self, shape: &'s [usize]) -> &'s [usize] {
        let mut parameters = self.distribution.parameters.iter().zip(&self.parameters);
        if parameters.any(|(info, parameter)| {
            info.role == Role::Classes && parameter.shape().len() > shape.len()
        }) {
            shape
        } else {
            &shape[..shape.len().saturating_sub(1)]
        }
    }

    /// How many consecutive elements of such an output are drawn together. A range that cuts
    /// through such a unit pays for all of it.
    pub fn unit_len(&self, shape: &[usize]) -> usize {
        let together = match self.distribution.unit() {
            Unit::Element => &[],
            Unit::Row => &shape[self.rows(shape).len()..],
            Unit::Tensor => shape,
        };
        together.iter().fold(1usize, |len, &dim| len.saturating_mul(dim.max(1)))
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
    pub fn fill_segment<T: Element>(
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
            return self.fill_units(stream, shape, start, T::as_output(out));
        }
        let (mut start, mut out) = (start, out);
        while !out.is_empty() {
            let skipped = start % unit;
            let cut = skipped > 0 || out.len() < unit;
            let (piece, rest) = out.split_at_mut(if cut {
                out.len().min(unit - skipped)
            } else {
                out.len() / unit * unit
            });
            if cut {
                let mut whole = try_vec(T::default(), unit)?;
                self.fill_units(
                    stream.with_offset(stream.offset - skipped as u64),
                    shape,
                    start - skipped,
                    T::as_output(&mut whole),
                )?;
                piece.copy_from_slice(&whole[skipped..][..piece.len()]);
            } else {
                self.fill_units(stream, shape, start, T::as_output(piece))?;
            }
            stream.offset += piece.len() as u64;
            (start, out) = (start + piece.len(), rest);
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
        let (stream, piece) =
            (stream.into(), (8 * crate::batch::BATCH).next_multiple_of(self.unit_len(shape)));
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

    /// Draws whole units, the first of which has the stream's offset as its address.
    fn fill_units(
        &self,
        stream: Stream,
        shape: &[usize],
        start: usize,
        mut out: Output,
    ) -> Result<()> {
        let whole = Arguments { sampler: self, dtype: Some(out.dtype()), shape, start };
        if let Method::Units(_, draw) = self.distribution.method {
            return draw(stream, &whole, out);
        }
        for (done, batch) in Batch::cover(stream, stream.offset, out.len()) {
            let arguments = Arguments { start: start + done, ..whole };
            match (&self.distribution.method, out.part(done, batch.live.len())) {
                (Method::Reals(_, double), Output::F64(out)) => {
                    draw_in_place(*double, &batch, &arguments, out)?
                }
                (Method::Reals(single, _), Output::F32(out)) => {
                    draw_in_place(*single, &batch, &arguments, out)?
                }
                (Method::Reals(single, _), out) => {
                    let mut lanes = Lanes::new();
                    single(&batch, &arguments, &mut lanes)?;
                    out.store_singles(&mut lanes[batch.live.clone()]);
                }
                (Method::Wholes(draw) | Method::Tabulated(draw, _), out) => {
                    draw(&batch, &arguments, out)?
                }
                (Method::Units(..), _) => unreachable!("handled above"),
            }
        }
        Ok(())
    }
}

/// Lets the method's last pass write a full batch straight to the output.
fn draw_in_place<F: Real>(
    draw: DrawReals<F>,
    batch: &Batch,
    arguments: &Arguments,
    out: &mut [F],
) -> Result<()> {
    if let Ok(full) = <&mut Column<F>>::try_from(&mut *out) {
        return draw(batch, arguments, full);
    }
    let mut lanes = Lanes::new();
    draw(batch, arguments, &mut lanes)?;
    out.copy_from_slice(&lanes[batch.live.clone()]);
    Ok(())
}
