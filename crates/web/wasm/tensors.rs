//! Tensors on their way between JavaScript and tract.

use anyhow::{Context, Result};
use js_sys::{Array, Uint8Array};
use tract_random_runtime::{DatumType, Tensor};
use wasm_bindgen::prelude::*;

/// The names of ONNX Runtime's JavaScript API.
const TYPES: [(&str, DatumType); 12] = [
    ("float32", DatumType::F32),
    ("int64", DatumType::I64),
    ("float64", DatumType::F64),
    ("float16", DatumType::F16),
    ("bool", DatumType::Bool),
    ("int8", DatumType::I8),
    ("int16", DatumType::I16),
    ("int32", DatumType::I32),
    ("uint8", DatumType::U8),
    ("uint16", DatumType::U16),
    ("uint32", DatumType::U32),
    ("uint64", DatumType::U64),
];

#[wasm_bindgen]
extern "C" {
    /// A named tensor whose parts the package has checked against each other.
    pub type Packed;

    #[wasm_bindgen(method, getter)]
    fn name(this: &Packed) -> String;

    #[wasm_bindgen(method, getter, js_name = "type")]
    fn type_name(this: &Packed) -> String;

    #[wasm_bindgen(method, getter)]
    fn dims(this: &Packed) -> Vec<usize>;

    #[wasm_bindgen(method, getter)]
    fn bytes(this: &Packed) -> Uint8Array;
}

pub(crate) fn type_named(name: &str) -> Result<DatumType> {
    let found = TYPES.iter().find(|(known, _)| *known == name);
    Ok(found.with_context(|| format!("unknown type {name:?}"))?.1)
}

/// The name of a type, unless JavaScript has no array for it.
pub(crate) fn type_name(datum_type: DatumType) -> Option<&'static str> {
    TYPES.iter().find(|(_, known)| *known == datum_type.unquantized()).map(|(name, _)| *name)
}

pub(crate) fn unpack(packed: &Packed) -> Result<(String, Tensor)> {
    let datum_type = type_named(&packed.type_name())?;
    let mut tensor = Tensor::zero_dt(datum_type, &packed.dims())?;
    if tensor.len() > 0 {
        let bytes = tensor.as_bytes_mut();
        packed.bytes().copy_to(bytes);
        if datum_type == DatumType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
    }
    Ok((packed.name(), tensor))
}

/// `[type, dims, bytes]`, as a copy that outlives the module's memory.
pub(crate) fn pack(name: &str, tensor: &Tensor) -> Result<Array> {
    let datum_type = tensor.datum_type();
    let type_name = type_name(datum_type).with_context(|| {
        format!("{name:?} has the type {datum_type:?}, which no typed array holds")
    })?;
    let dims: Array = tensor.shape().iter().map(|&len| JsValue::from(len)).collect();
    let bytes = if tensor.len() > 0 { tensor.as_bytes() } else { &[] };
    Ok(Array::of3(&type_name.into(), &dims, &Uint8Array::from(bytes)))
}
