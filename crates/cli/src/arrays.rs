//! NumPy's .npy and .npz files, as tract tensors.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use npyz::{
    AutoSerialize, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder,
};
use tract_nnef::internal::*;
use tract_random::files::Staged;
use zip::write::SimpleFileOptions;

use tract_random_engine_onnx::guarded;

pub(crate) type Arrays = BTreeMap<String, Arc<Tensor>>;

macro_rules! numpy_types {
    ($($kind:ident $size:literal $tag:ident $type:ty,)*) => {
        fn parse(mut bytes: &[u8]) -> TractResult<Tensor> {
            let header = NpyHeader::from_reader(&mut bytes)?;
            let npyz::DType::Plain(element) = header.dtype() else { bail!("its type {} is not numeric", header.dtype().descr()) };
            match (element.type_char(), element.size_field()) {
                $((TypeChar::$kind, $size) => decode::<$type>(header, bytes),)*
                _ => bail!("its type {element} is not a real number or a bool"),
            }
        }

        fn encode_tensor(tensor: &Tensor, out: impl Write) -> TractResult<()> {
            match tensor.datum_type() {
                $(DatumType::$tag => encode::<$type>(tensor.shape(), tensor.try_as_plain_ram()?.as_slice()?.iter().copied(), out),)*
                other => bail!("the type {other:?} cannot be saved"),
            }
        }
    };
}

numpy_types! {
    Bool 1 Bool bool, Uint 1 U8 u8, Uint 2 U16 u16, Uint 4 U32 u32, Uint 8 U64 u64, Int 1 I8 i8,
    Int 2 I16 i16, Int 4 I32 i32, Int 8 I64 i64, Float 2 F16 f16, Float 4 F32 f32, Float 8 F64 f64,
}

fn decode<T: Datum + Copy + Deserialize>(header: NpyHeader, data: &[u8]) -> TractResult<Tensor> {
    let mut shape =
        header.shape().iter().map(|&dim| usize::try_from(dim)).collect::<Result<Vec<_>, _>>()?;
    let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &dim| bytes.checked_mul(dim));
    ensure!(
        bytes.is_some_and(|bytes| bytes <= data.len()),
        "it is truncated: {} bytes do not fill the shape {shape:?}",
        data.len()
    );
    let order = header.order();
    let values = NpyFile::with_header(header, data).into_vec::<T>()?;
    if order == Order::C {
        return Tensor::from_shape(&shape, &values);
    }
    shape.reverse();
    Tensor::from_shape(&shape, &values)?.permute_axes(&(0..shape.len()).rev().collect::<Vec<_>>())
}

pub(crate) fn encode<T: AutoSerialize>(
    shape: &[usize],
    values: impl Iterator<Item = T>,
    out: impl Write,
) -> TractResult<()> {
    let shape: Vec<u64> = shape.iter().map(|&dim| dim as u64).collect();
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}

pub(crate) fn read_npy(path: &Path) -> TractResult<Tensor> {
    guarded(|| parse(&std::fs::read(path)?))
        .with_context(|| format!("cannot read {} as an .npy array", path.display()))
}

pub(crate) fn read_npz(path: &Path) -> TractResult<Arrays> {
    let read = || {
        let (mut archive, mut arrays) = (zip::ZipArchive::new(File::open(path)?)?, Arrays::new());
        for index in 0..archive.len() {
            let (mut entry, mut bytes) = (archive.by_index(index)?, Vec::new());
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let Some(key) = name.strip_suffix(".npy").filter(|key| !key.starts_with("__MACOSX/"))
            else {
                continue;
            };
            entry.read_to_end(&mut bytes)?;
            arrays.insert(
                key.into(),
                parse(&bytes).with_context(|| format!("the array {key:?}"))?.into_arc_tensor(),
            );
        }
        Ok(arrays)
    };
    guarded(read).with_context(|| format!("cannot read {} as an .npz archive", path.display()))
}

pub(crate) fn stage_npz(path: &Path, arrays: &[(String, Arc<Tensor>)]) -> TractResult<Staged> {
    Staged::write(path, |file| {
        let mut archive = zip::ZipWriter::new(file);
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored)
            .large_file(true);
        for (key, tensor) in arrays {
            archive.start_file(format!("{key}.npy"), options)?;
            let mut buffered = std::io::BufWriter::new(&mut archive);
            encode_tensor(tensor, &mut buffered).with_context(|| format!("the array {key:?}"))?;
            buffered.flush()?;
        }
        archive.finish()?;
        Ok(())
    })
}

/// An array's key among those of several turns.
pub(crate) fn turn_key(turn: usize, name: &str) -> String {
    format!("turn_{turn}/{name}")
}

/// The turn and the name in such a key.
pub(crate) fn split_turn_key(key: &str) -> Option<(usize, &str)> {
    let (turn, name) = key.strip_prefix("turn_")?.split_once('/')?;
    Some((turn.parse().ok()?, name))
}
