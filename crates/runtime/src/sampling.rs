//! Sampling by name, without a graph, and the numbers of a tensor.

use std::mem::MaybeUninit;

use tract_linalg::multithread::multithread_tract_scope;
use tract_nnef::internal::*;
use tract_random::internal::datum_type;
use tract_random::kernels::half::bf16;
use tract_random::kernels::internal::fill_segment;
use tract_random::kernels::{DType, Element, Generator, Number, Sampler, Stream};
use tract_random::{RandomTensor, parameter};
use tract_random_engine::limit::check_shape;

use crate::threads::Threads;

/// The value of a distribution's parameter.
#[derive(Debug)]
pub enum Value {
    /// One number, which keeps every digit of an integer.
    Number(Number),
    /// A tensor, which is broadcast to the output.
    Tensor(Box<Tensor>),
}

/// One draw of a distribution. Its errors have the kernel crate's as their cause.
#[derive(Debug)]
pub struct Sample<'p> {
    sampler: Sampler<'p>,
    stream: Stream,
}

impl<'p> Sample<'p> {
    /// Draw number `draw` of the stream whose key is `seed`. Parameters that have a default may be
    /// left out, and so may the generator.
    pub fn new(
        distribution: &str,
        parameters: &'p [(String, Value)],
        [seed, draw]: [u64; 2],
        generator: Option<&str>,
    ) -> TractResult<Self> {
        let named = parameters.iter().map(|(name, value)| match value {
            Value::Number(number) => Ok((&**name, (*number).into())),
            Value::Tensor(tensor) => Ok((&**name, parameter(tensor)?)),
        });
        let sampler = Sampler::named(distribution, named.collect::<TractResult<Vec<_>>>()?)?;
        let generator: Generator = generator.map(str::parse).transpose()?.unwrap_or_default();
        Ok(Sample { sampler, stream: Stream::new(seed).with_draw(draw).with_generator(generator) })
    }

    /// The type that it gives unless another is chosen.
    pub fn default_dtype(&self) -> TractResult<DType> {
        let of_data = || self.sampler.parameters().first()?.dtype();
        self.sampler.distribution().default_dtype().or_else(of_data).context("give a type")
    }

    /// A new tensor, within the process's limit. tract has no `bf16`, so those values come as `f32`.
    pub fn tensor(&self, shape: &[i64], dtype: DType, threads: usize) -> TractResult<Tensor> {
        self.sampler.check_dtype(dtype)?;
        let held_as = datum_type(if dtype == DType::BF16 { DType::F32 } else { dtype })?;
        check_shape(held_as, &Vec::from_iter(shape.iter().map(TDim::from)))?;
        let shape = Vec::from_iter(shape.iter().map(|&len| len as usize));
        if dtype == DType::BF16 {
            let halves = self.sampler.sample::<bf16>(self.stream, &shape)?;
            return Ok(halves.mapv(bf16::to_f32).into_tensor());
        }
        let executor = Threads::start(threads)?.executor()?;
        multithread_tract_scope(executor, || {
            Tensor::random(&shape, &self.sampler, held_as, self.stream)
        })
    }

    /// Writes every element of a tensor of this shape, unless it fails.
    pub fn fill<T: Element>(&self, shape: &[usize], out: &mut [MaybeUninit<T>]) -> TractResult<()> {
        Ok(fill_segment(&self.sampler, self.stream, shape, 0, out)?)
    }

    /// Fills `out` with runs of equal length, one from each of `starts`, of a tensor of this shape.
    pub fn fill_runs<T: Element>(
        &self,
        shape: &[usize],
        starts: &[usize],
        out: &mut [T],
    ) -> TractResult<()> {
        self.sampler.check_dtype(T::DTYPE)?;
        self.sampler.check_shape(shape)?;
        let len = out.len().div_ceil(starts.len().max(1)).max(1);
        for (run, &start) in out.chunks_mut(len).zip(starts) {
            self.sampler.fill_range(self.stream, shape, start, run)?;
        }
        Ok(())
    }
}

/// The elements of a tensor of numbers or booleans.
pub fn numbers(tensor: &Tensor) -> TractResult<impl ExactSizeIterator<Item = Number> + Clone> {
    type Read = fn(&[u8]) -> Number;
    fn reader<T: bytemuck::Pod + Into<Number>>() -> Read {
        |bytes| bytemuck::pod_read_unaligned::<T>(bytes).into()
    }
    let read: Read = match tensor.datum_type().unquantized() {
        DatumType::Bool => reader::<u8>(),
        DatumType::F16 => |bytes| f16::from_bits(bytemuck::pod_read_unaligned(bytes)).into(),
        DatumType::F32 => reader::<f32>(),
        DatumType::F64 => reader::<f64>(),
        DatumType::I8 => reader::<i8>(),
        DatumType::I16 => reader::<i16>(),
        DatumType::I32 => reader::<i32>(),
        DatumType::I64 => reader::<i64>(),
        DatumType::U8 => reader::<u8>(),
        DatumType::U16 => reader::<u16>(),
        DatumType::U32 => reader::<u32>(),
        DatumType::U64 => reader::<u64>(),
        other => bail!("{other:?} is no type of numbers"),
    };
    let bytes = if tensor.len() == 0 { &[] } else { tensor.as_bytes() };
    Ok(bytes.chunks_exact(tensor.datum_type().size_of()).map(read))
}
