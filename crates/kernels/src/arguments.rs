//! A sampler's parameters as a method sees them: broadcast to a batch, and validated.

use crate::batch::{Batch, Column, Constants};
use crate::broadcast::{self, coordinates, source_offset};
use crate::dtype::{Convert, Values, typed};
use crate::parameter::Contents;
use crate::parameter_info::Domain;
use crate::shape_rule::ShapeRule;
use crate::simd::{Scratch, vectorised};
use crate::table::Table;
use crate::{DType, Error, Number, Parameter, Result};

/// What a sampler computes when it is made, for all its calls and threads.
#[derive(Debug)]
pub(crate) enum Precomputed {
    Table(Table),
    /// A factor of each covariance matrix, in the parameter's own layout.
    Factors(Vec<f64>),
}

/// What a method is told of the call that it serves. A parameter is named by its `position`.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    /// The parameters, with their descriptions.
    pub(crate) rule: ShapeRule<'a>,
    /// What the sampler prepared when it was made.
    pub(crate) precomputed: Option<&'a Precomputed>,
    /// The output type; `None` while a new sampler is checked.
    pub(crate) dtype: Option<DType>,
    /// The shape of the whole output.
    pub(crate) shape: &'a [usize],
    /// The index in the output of the first element to draw.
    pub(crate) start: usize,
}

impl Arguments<'_> {
    /// The arguments of the elements that come `count` later.
    pub(crate) fn skipping(&self, count: usize) -> Self {
        Arguments { start: self.start + count, ..*self }
    }

    /// How many elements of the output are drawn together.
    pub(crate) fn unit_len(&self) -> usize {
        self.rule.unit_len(self.shape)
    }

    pub(crate) fn parameter(&self, position: usize) -> &Parameter<'_> {
        &self.rule.parameters[position]
    }

    /// Refuses an output type that cannot hold this index.
    pub(crate) fn check_type_holds(&self, index: usize) -> Result<()> {
        self.dtype.map_or(Ok(()), |dtype| dtype.check_holds(index as i128))
    }

    /// The output type of a continuous distribution.
    pub(crate) fn float_type(&self) -> DType {
        self.dtype.unwrap_or(DType::F64)
    }

    fn domain(&self, position: usize) -> Domain {
        self.rule.infos[position].domain
    }

    /// The offset, in a parameter, of the element that `lane` reads.
    fn offset_of_lane(&self, batch: &Batch, position: usize, lane: usize) -> usize {
        source_offset(
            self.parameter(position).shape(),
            self.shape,
            self.start + lane - batch.live.start,
        )
    }

    /// The offset, in a parameter, of the first element that a row of the output reads. Rows are
    /// counted from the one at `start`.
    pub(crate) fn offset_of_row(&self, position: usize, row: usize) -> usize {
        let given = self.parameter(position).shape();
        let (looped, core) = given.split_at(given.len() - self.rule.infos[position].core_axes());
        if looped.is_empty() {
            return 0;
        }
        let (rows, first) = (self.rule.split(self.shape).0, self.start / self.unit_len());
        source_offset(looped, rows, first + row) * core.iter().product::<usize>()
    }

    /// Whether every row of the output reads the same elements of a parameter.
    pub(crate) fn is_shared_by_rows(&self, position: usize) -> bool {
        let given = self.parameter(position).shape();
        given[..given.len() - self.rule.infos[position].core_axes()].iter().all(|&len| len == 1)
    }

    /// The value that `lane` has for a parameter.
    pub(crate) fn value(&self, batch: &Batch, position: usize, lane: usize) -> Number {
        self.parameter(position).at(self.offset_of_lane(batch, position, lane))
    }

    /// The error for the element of a parameter that `lane` reads.
    pub(crate) fn refuse(
        &self,
        batch: &Batch,
        position: usize,
        lane: usize,
        requirement: String,
    ) -> Error {
        self.refuse_at(position, self.offset_of_lane(batch, position, lane), requirement)
    }

    #[cold]
    pub(crate) fn refuse_at(&self, position: usize, offset: usize, requirement: String) -> Error {
        let parameter = self.parameter(position);
        let value = match (parameter.at(offset), parameter.dtype()) {
            (Number::Real(value), Some(dtype)) if dtype != DType::F64 => {
                format!("{:?}", value as f32)
            }
            (value, _) => value.to_string(),
        };
        let name = self.rule.infos[position].name;
        Error::Parameter { name, index: coordinates(parameter.shape(), offset), value, requirement }
    }

    /// The error for a lower bound, at `position`, that the next parameter does not exceed.
    pub(crate) fn refuse_bounds(
        &self,
        batch: &Batch,
        position: usize,
        lane: usize,
        relation: &str,
    ) -> Error {
        let upper = self.rule.infos[position + 1].name;
        let requirement = format!("{relation} {upper} = {}", self.value(batch, position + 1, lane));
        self.refuse(batch, position, lane, requirement)
    }

    /// A whole parameter that is a scalar, such as a flag or an axis.
    pub(crate) fn whole_scalar(&self, position: usize) -> Result<i128> {
        self.whole(position, 0)
    }

    /// One element of a whole parameter, checked against its domain.
    pub(crate) fn whole(&self, position: usize, offset: usize) -> Result<i128> {
        let domain = self.domain(position);
        let whole = self.parameter(position).at(offset).to_whole();
        let valid = whole.filter(|whole| (domain.min as i128..=domain.max as i128).contains(whole));
        valid.ok_or_else(|| self.refuse_at(position, offset, format!("must be {}", domain.text)))
    }

    fn are_scalars<const N: usize>(&self, batch: &Batch) -> bool {
        batch.live.is_empty()
            || self.rule.parameters[..N].iter().all(|parameter| parameter.shape().is_empty())
    }

    /// The first `N` parameters, exactly. Each must have a domain of whole numbers.
    pub(crate) fn wholes<const N: usize>(&self, batch: &Batch) -> Result<Constants<i128, N>> {
        if self.are_scalars::<N>(batch) {
            let mut row = [0; N];
            for (position, value) in row.iter_mut().enumerate() {
                *value = self.whole(position, 0)?;
            }
            return Ok(Constants::Shared(row));
        }
        let mut columns = Scratch::<[Column<i128>; N]>::new();
        for (position, column) in columns.iter_mut().enumerate() {
            for lane in batch.live.clone() {
                column[lane] = self.whole(position, self.offset_of_lane(batch, position, lane))?;
            }
            batch.pad(column);
        }
        Ok(Constants::PerLane(columns))
    }

    /// The first `N` parameters as `f64`.
    pub(crate) fn reals<const N: usize>(&self, batch: &Batch) -> Result<Constants<f64, N>> {
        if self.are_scalars::<N>(batch) {
            let mut row = [0.0; N];
            for (position, value) in row.iter_mut().enumerate() {
                *value = self.real(position, 0)?;
            }
            return Ok(Constants::Shared(row));
        }
        let mut columns = Scratch::<[Column<f64>; N]>::new();
        for (position, column) in columns.iter_mut().enumerate() {
            self.read_reals(batch, position, column)?;
        }
        Ok(Constants::PerLane(columns))
    }

    /// The largest magnitude that a finite value of this parameter may have.
    fn limit(&self, position: usize) -> f64 {
        // An f32 is compared as an f32, so the shortest decimal of its maximum passes.
        const ROUNDS_TO_F32_MAX: f64 = 3.4028235677e38;
        match self.float_type() {
            _ if !self.domain(position).within_type => f64::MAX,
            DType::F32 => ROUNDS_TO_F32_MAX,
            dtype => dtype.largest(),
        }
    }

    /// One element of a parameter, checked against its domain.
    #[inline]
    pub(crate) fn real(&self, position: usize, offset: usize) -> Result<f64> {
        let (domain, value) = (self.domain(position), self.parameter(position).at(offset).to_f64());
        if !(domain.min..=domain.max).contains(&value) || (domain.whole && value.trunc() != value) {
            Err(self.refuse_at(position, offset, format!("must be {}", domain.text)))
        } else if value.is_finite() && value.abs() > self.limit(position) {
            Err(self.refuse_at(
                position,
                offset,
                format!("is beyond the range of {}", self.float_type()),
            ))
        } else {
            Ok(value)
        }
    }

    fn read_reals(&self, batch: &Batch, position: usize, column: &mut Column<f64>) -> Result<()> {
        let parameter = self.parameter(position);
        let Contents::Tensor(values) = &parameter.contents else {
            let value = self.real(position, 0)?;
            pass!(batch, column, |_| value);
            return Ok(());
        };
        let (shapes, live) = ((parameter.shape(), self.shape), &mut column[batch.live.clone()]);
        match values {
            Values::F32(values) => vectorised(
                live,
                #[inline(always)]
                |live| broadcast::read(values, shapes, self.start, live, f64::from),
            ),
            other => typed!(Values, other, |values| broadcast::read(
                values,
                shapes,
                self.start,
                live,
                Convert::real
            )),
        }
        batch.pad(column);

        let (domain, limit) = (self.domain(position), self.limit(position));
        let (min, max) = (domain.min.max(-limit), domain.max.min(limit));
        let all_in_range = fold_slice!(&column[..batch.width()], true, |valid, value| valid
            & (value >= min)
            & (value <= max));
        let all_whole = || {
            fold_slice!(&column[..batch.width()], true, |valid, value| valid
                & (value.floor() == value))
        };
        // The slow way finds the element to name, and lets the infinities pass that the domain has.
        if !all_in_range || (domain.whole && !all_whole()) {
            for lane in batch.live.clone() {
                self.real(position, self.offset_of_lane(batch, position, lane))?;
            }
        }
        Ok(())
    }
}
