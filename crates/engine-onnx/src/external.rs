//! The tensors that a model keeps in files of their own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use tract_onnx::pb::tensor_proto::DataLocation;
use tract_onnx::pb::{ModelProto, NodeProto, TensorProto};
use tract_onnx::tract_hir::internal::*;

use crate::proto::subgraphs_mut;

/// Files of external data that are given as bytes, each under the name that the model has for it.
pub type GivenFiles<'a> = [(String, Cow<'a, [u8]>)];

/// Reads the external tensors of a model into it, from the given files or from those beside `path`. Gives
/// the files that it opened.
pub(crate) fn read_external_data(
    model: &mut ModelProto,
    path: Option<&Path>,
    given: &GivenFiles,
) -> TractResult<BTreeSet<PathBuf>> {
    let mut opened = BTreeSet::new();
    let mut fill = |tensor: &mut TensorProto| {
        if tensor.data_location.take() == Some(DataLocation::External.into())
            && tensor.raw_data.is_empty()
        {
            tensor.raw_data = read(tensor, path, given, &mut opened)
                .with_context(|| format!("the external data of the tensor {:?}", tensor.name))?;
        }
        Ok(())
    };
    let graphs = model.graph.iter_mut().map(|graph| (&mut graph.node, &mut graph.initializer[..]));
    let functions = model.functions.iter_mut().map(|function| (&mut function.node, &mut [][..]));
    graphs
        .chain(functions)
        .try_for_each(|(nodes, initializers)| each_tensor(nodes, initializers, &mut fill))?;
    Ok(opened)
}

fn each_tensor(
    nodes: &mut [NodeProto],
    initializers: &mut [TensorProto],
    visit: &mut impl FnMut(&mut TensorProto) -> TractResult<()>,
) -> TractResult<()> {
    let attributes = nodes.iter_mut().flat_map(|node| &mut node.attribute);
    let values =
        attributes.flat_map(|attribute| attribute.t.iter_mut().chain(&mut attribute.tensors));
    values.chain(initializers).try_for_each(&mut *visit)?;
    let mut bodies = nodes.iter_mut().flat_map(subgraphs_mut);
    bodies.try_for_each(|body| each_tensor(&mut body.node, &mut body.initializer, visit))
}

fn read(
    tensor: &TensorProto,
    model: Option<&Path>,
    given: &GivenFiles,
    opened: &mut BTreeSet<PathBuf>,
) -> TractResult<Vec<u8>> {
    let entry = |key: &str| {
        tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value)
    };
    let number = |key: &str| {
        entry(key)
            .map(|text| {
                text.trim().parse::<u64>().with_context(|| format!("its {key} is {text:?}"))
            })
            .transpose()
    };
    let location = entry("location").context("it has no location")?;
    // A length of 0 is how some tools leave it out.
    let len =
        number("length")?.filter(|&len| len > 0).or_else(|| crate::tensor::stored_bytes(tensor));
    let (offset, len) =
        (number("offset")?.unwrap_or(0), len.context("its type and its shape give no length")?);
    let is_wanted = |name: &str| Path::new(".").join(name) == Path::new(".").join(location);
    match (given.iter().find(|(name, _)| is_wanted(name)), model) {
        (Some((_, bytes)), _) => part(Cursor::new(bytes), offset, len),
        (None, Some(model)) => resolve(model, location).and_then(|path| {
            opened.insert(path.clone());
            part(File::open(path)?, offset, len)
        }),
        (None, None) => bail!("the file {location:?} is not given: give its bytes as external data, or load the model from its path"),
    }
    .with_context(|| format!("cannot read {location:?}"))
}

fn part(mut file: impl Read + Seek, offset: u64, len: u64) -> TractResult<Vec<u8>> {
    let size = file.seek(SeekFrom::End(0))?;
    ensure!(
        offset.checked_add(len).is_some_and(|end| end <= size),
        "it has {size} bytes, too few for {len} from the offset {offset}"
    );
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len.try_into()?)?;
    file.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The file at a location, which must lie in the model's folder. If the model is a link, as in Hugging
/// Face's cache, the file may also be a link into the very folder that the model's link leads to.
fn resolve(model: &Path, location: &str) -> TractResult<PathBuf> {
    let is_below = Path::new(location)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let folder = std::path::absolute(model)?.with_file_name(".").canonicalize()?;
    const OUTSIDE: &str = "it lies outside the model's folder: copy it there";
    ensure!(is_below, OUTSIDE);
    let file = folder.join(location).canonicalize()?;
    ensure!(file.starts_with(&folder) || file.parent() == model.canonicalize()?.parent(), OUTSIDE);
    ensure!(file.is_file(), "it is no regular file");
    Ok(file)
}
