//! NumPy's .npy and .npz files, as tract tensors.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use npyz::{
    AutoSerialize, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder,
};
use tract_random_runtime::internal::{Datum, Staged, f16, guarded};
use tract_random_runtime::{DatumType, Tensor};
use zip::write::SimpleFileOptions;

pub(crate) type Arrays = BTreeMap<String, Arc<Tensor>>;

macro_rules! numpy_types {
    ($($kind:ident $size:literal $tag:ident $type:ty,)*) => {
        /// Reads one array, which takes at most `available` bytes.
        fn parse(mut reader: impl BufRead, available: u64) -> Result<Tensor> {
            let header = read_header(&mut reader)?;
            let npyz::DType::Plain(element) = header.dtype() else { bail!("its type {} is not numeric", header.dtype().descr()) };
            match (element.type_char(), element.size_field()) {
                $((TypeChar::$kind, $size) => decode::<$type>(header, reader, available),)*
                _ => bail!("its type {element} is not a real number or a bool"),
            }
        }

        pub(crate) fn encode_tensor(tensor: &Tensor, out: impl Write) -> Result<()> {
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

/// npyz allocates whatever length a header claims, and parses nested brackets in exponential time.
fn read_header(reader: &mut impl Read) -> Result<NpyHeader> {
    /// NumPy's own limit.
    const LONGEST: u32 = 10_000;
    const MOST_BRACKETS: usize = 8;
    let mut start = [0; 12];
    reader.read_exact(&mut start).context("it is truncated")?;
    let (before, len) = match start {
        [.., 1, _, low, high, _, _] => (10, u32::from_le_bytes([low, high, 0, 0])),
        [.., a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d])),
    };
    ensure!(start.starts_with(b"\x93NUMPY"), "it does not start as an .npy array does");
    ensure!(len <= LONGEST, "its header has {len} bytes, above the limit of {LONGEST}");
    let mut header = start.to_vec();
    reader.take(u64::from(before + len).saturating_sub(12)).read_to_end(&mut header)?;
    let brackets = header[before as usize..].iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(
        brackets <= MOST_BRACKETS,
        "its header has more than {MOST_BRACKETS} brackets, so it is no array of numbers"
    );
    Ok(NpyHeader::from_reader(&header[..])?)
}

fn decode<T: Datum + Copy + Deserialize>(
    header: NpyHeader,
    mut reader: impl BufRead,
    available: u64,
) -> Result<Tensor> {
    let mut shape =
        header.shape().iter().map(|&dim| usize::try_from(dim)).collect::<Result<Vec<_>, _>>()?;
    let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &dim| bytes.checked_mul(dim));
    let truncated = format!("it is truncated: its bytes do not fill the shape {shape:?}");
    ensure!(bytes.is_some_and(|bytes| bytes as u64 <= available), truncated);
    let is_reversed = header.order() == Order::Fortran;
    if is_reversed {
        shape.reverse();
    }
    let mut tensor = Tensor::zero_dt(T::datum_type(), &shape)?;
    let values = NpyFile::with_header(header, &mut reader).data::<T>()?;
    for (element, value) in
        tensor.try_as_plain_ram_mut()?.as_slice_mut::<T>()?.iter_mut().zip(values)
    {
        *element = value.with_context(|| truncated.clone())?;
    }
    // An archive's checksum is tested at the end of an entry.
    std::io::copy(&mut reader, &mut std::io::sink())?;
    if is_reversed {
        tensor.permute_axes(&Vec::from_iter((0..shape.len()).rev()))
    } else {
        Ok(tensor)
    }
}

fn encode<T: AutoSerialize>(
    shape: &[usize],
    values: impl Iterator<Item = T>,
    out: impl Write,
) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&dim| dim as u64).collect();
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}

pub(crate) fn read_npy(path: &Path) -> Result<Tensor> {
    let read = || std::fs::read(path).map(|bytes| parse(&bytes[..], bytes.len() as u64))?;
    guarded(read).with_context(|| format!("cannot read {} as an .npy array", path.display()))
}

pub(crate) fn read_npz(path: &Path) -> Result<Arrays> {
    Ok(read_npz_where(path, |_| true)?.0)
}

/// The arrays whose keys are wanted, and the keys of all. The others may hold anything.
pub(crate) fn read_npz_where(
    path: &Path,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<(Arrays, Vec<String>)> {
    /// Deflate shrinks data by at most this factor, whatever size an entry claims.
    const LARGEST_RATIO: u64 = 1032;
    let read = || {
        let file = File::open(path)?;
        let most_bytes = file.metadata()?.len().saturating_mul(LARGEST_RATIO);
        let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
        let (mut arrays, mut keys) = (Arrays::new(), Vec::new());
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let Some(key) = name.strip_suffix(".npy").filter(|key| !key.starts_with("__MACOSX/"))
            else {
                continue;
            };
            keys.push(key.to_owned());
            if is_wanted(key) {
                let available = entry.size().min(most_bytes);
                let array = parse(BufReader::new(entry), available)
                    .with_context(|| format!("the array {key:?}"))?;
                arrays.insert(key.into(), array.into());
            }
        }
        keys.sort();
        Ok((arrays, keys))
    };
    guarded(read).with_context(|| format!("cannot read {} as an .npz archive", path.display()))
}

pub(crate) fn stage_npz(path: &Path, arrays: &[(String, Arc<Tensor>)]) -> Result<Staged> {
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

/// Whether a key is one of these names, with or without a turn.
pub(crate) fn is_key_of(names: &[String], key: &str) -> bool {
    let is_name = |text: &str| names.iter().any(|name| name == text);
    is_name(key) || split_turn_key(key).is_some_and(|(_, name)| is_name(name))
}
