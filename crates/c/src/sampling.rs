//! Sampling without a graph.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use anyhow::{Context, Result, ensure};
use tract_random_runtime::DatumType;
use tract_random_runtime::internal::{Element, Sample, Value, f16};

use crate::pointers::{array, borrow, text};
use crate::status::{Status, call};
use crate::tensor::{Tensor, Type, byte_len, datum_type_of};

/// A parameter of a distribution.
#[repr(C)]
pub struct Parameter {
    /// Its name, such as "alpha".
    pub name: *const c_char,
    /// Its value, if `tensor` is null.
    pub number: f64,
    /// Its values, which are broadcast to the output. A scalar tensor holds any 64-bit integer exactly.
    pub tensor: *const Tensor,
}

/// Says which noise a buffer gets. The same stream always gives the same values.
#[repr(C)]
pub struct Stream {
    /// The stream's key, as for `tract-random sample --seed`.
    pub seed: u64,
    /// Which of the key's independent tensors this is, from 0.
    pub draw: u64,
    /// "philox", which null stands for, or the faster "xoshiro".
    pub generator: *const c_char,
}

/// Fills `buffer` with a tensor from a distribution, such as "gamma". `tract-random sample --help`
/// lists them. Parameters that have a default may be left out.
///
/// The buffer must be aligned for the type, and `buffer_bytes` must be the tensor's size. After a
/// failure its contents are unspecified.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_sample(
    distribution: *const c_char,
    parameters: *const Parameter,
    parameter_count: usize,
    stream: *const Stream,
    datum_type: Type,
    rank: usize,
    shape: *const usize,
    buffer: *mut c_void,
    buffer_bytes: usize,
) -> Status {
    call(|| unsafe {
        let read = |parameter: &Parameter| {
            let name = text(parameter.name, "a parameter's name")?;
            if parameter.tensor.is_null() {
                return Ok((name.into(), Value::Number(parameter.number.into())));
            }
            let tensor =
                Tensor::copy(parameter.tensor).with_context(|| format!("the parameter {name}"))?;
            Ok((name.into(), Value::Tensor(tensor.into())))
        };
        let values = array(parameters, parameter_count, "parameters")?.iter().map(read);
        let values = values.collect::<Result<Vec<_>>>()?;
        let Stream { seed, draw, generator } = *borrow(stream, "stream")?;
        let generator = (!generator.is_null()).then(|| text(generator, "generator")).transpose()?;
        let sample =
            Sample::new(text(distribution, "distribution")?, &values, [seed, draw], generator)?;
        let (datum_type, shape) = (datum_type_of(datum_type)?, array(shape, rank, "shape")?);
        let needed = byte_len(datum_type, shape)?;
        ensure!(
            buffer_bytes == needed,
            "the buffer has {buffer_bytes} bytes, and the shape {shape:?} takes {needed}"
        );
        let fill = match datum_type {
            DatumType::Bool => fill::<bool>,
            DatumType::U8 => fill::<u8>,
            DatumType::U16 => fill::<u16>,
            DatumType::U32 => fill::<u32>,
            DatumType::U64 => fill::<u64>,
            DatumType::I8 => fill::<i8>,
            DatumType::I16 => fill::<i16>,
            DatumType::I32 => fill::<i32>,
            DatumType::I64 => fill::<i64>,
            DatumType::F16 => fill::<f16>,
            DatumType::F32 => fill::<f32>,
            _ => fill::<f64>,
        };
        fill(&sample, shape, buffer)
    })
}

/// `buffer` has room for the shape.
unsafe fn fill<T: Element>(sample: &Sample, shape: &[usize], buffer: *mut c_void) -> Result<()> {
    let (len, buffer) = (shape.iter().product(), buffer.cast::<MaybeUninit<T>>());
    let mut out: &mut [MaybeUninit<T>] = &mut [];
    if len > 0 {
        ensure!(!buffer.is_null(), "buffer is null");
        ensure!(buffer.is_aligned(), "buffer is not aligned for {}", T::DTYPE);
        out = unsafe { std::slice::from_raw_parts_mut(buffer, len) };
    }
    sample.fill(shape, out)
}
