//! Helpers for running models and judging their outputs, for this crate's tests and the command's.
#![allow(missing_docs, reason = "the names of most helpers say all")]

#[allow(dead_code)]
#[path = "../../cli/src/arrays.rs"]
mod arrays;
pub mod case;
pub mod models;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use tract_nnef::internal::*;
pub use tract_onnx::prelude::InferenceModelExt;
use tract_onnx_opl::WithOnnx;
use tract_pulse::WithPulse;
pub use tract_random_onnx::prelude::*;
pub use tract_random_onnx::tract_random;
pub use tract_random_test_models::{self as proto, Graph, node};

pub const F32: DatumType = DatumType::F32;

/// Reads a graph as a user reads a file.
pub trait Load {
    fn try_load(&self) -> TractResult<TypedModel>;

    #[track_caller]
    fn load(&self) -> TypedModel {
        self.try_load().unwrap()
    }
}

impl Load for Graph {
    fn try_load(&self) -> TractResult<TypedModel> {
        let file = tempfile::NamedTempFile::new()?;
        self.write(file.path());
        tract_random_onnx::load(&tract_onnx::onnx().with_tract_random(), file.path())
    }
}

/// The arrays of an .npz file, by key.
pub fn read_npz(path: &Path) -> TractResult<case::Arrays> {
    arrays::read_npz(path)
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn onnx_file(path: &str) -> TypedModel {
    tract_random_onnx::load(&tract_onnx::onnx().with_tract_random(), project_file(path)).unwrap()
}

pub fn framework() -> &'static Nnef {
    static FRAMEWORK: LazyLock<Nnef> = LazyLock::new(|| {
        tract_nnef::nnef()
            .with_onnx()
            .with_pulse()
            .with_tract_random()
            .with_registry(tract_random_compat::tract_random_torch_registry())
    });
    &FRAMEWORK
}

/// The model after a round trip through an NNEF archive.
pub fn through_nnef(model: &TypedModel) -> TypedModel {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.nnef.tar");
    tract_random::nnef::save(framework(), &model.clone().into_decluttered().unwrap(), &path)
        .unwrap();
    tract_random::nnef::load(framework(), &path).unwrap()
}

/// The model, and its round trip.
pub fn both_forms(model: TypedModel) -> [TypedModel; 2] {
    let reloaded = through_nnef(&model);
    [model, reloaded]
}

/// A model from the text of a `graph.nnef` that follows the version line.
pub fn nnef_text_with(nnef: &Nnef, text: &str) -> TractResult<TypedModel> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("graph.nnef"), format!("version 1.0;\n{text}"))?;
    tract_random::nnef::load(nnef, folder.path())
}

/// A graph with no inputs, whose output is `y`.
pub fn nnef_body(body: &str) -> TractResult<TypedModel> {
    nnef_text_with(
        framework(),
        &format!("extension tract_registry tract_core;\ngraph g() -> (y) {{ {body} }}"),
    )
}

pub fn plan(model: &TypedModel) -> Arc<TypedSimplePlan> {
    model.clone().into_optimized().unwrap().into_runnable().unwrap()
}

pub fn values(inputs: &[Tensor]) -> TVec<TValue> {
    inputs.iter().map(|input| input.clone().into()).collect()
}

pub fn turn(session: &mut TypedSimpleState, inputs: &[Tensor]) -> Vec<Tensor> {
    session.run(values(inputs)).unwrap().into_iter().map(|output| output.into_tensor()).collect()
}

pub fn run(model: &TypedModel, seed: u64, inputs: &[Tensor]) -> Vec<Tensor> {
    turn(&mut plan(model).spawn_seeded(seed).unwrap(), inputs)
}

pub fn try_run(model: TractResult<TypedModel>, inputs: &[Tensor]) -> TractResult<TVec<TValue>> {
    model?.into_optimized()?.into_runnable()?.spawn_seeded(1)?.run(values(inputs))
}

pub fn reals(tensor: &Tensor) -> Vec<f64> {
    tensor.cast_to::<f64>().unwrap().try_as_plain_ram().unwrap().as_slice::<f64>().unwrap().to_vec()
}

pub fn full(shape: &[usize], value: f32) -> Tensor {
    tensor0(value).broadcast_scalar_to_shape(shape).unwrap()
}

pub fn zeros(shape: &[usize]) -> Tensor {
    full(shape, 0.0)
}

#[track_caller]
pub fn assert_close(a: &[f64], b: &[f64], tolerance: f64) {
    assert_eq!(a.len(), b.len());
    let far = a.iter().zip(b).find(|(a, b)| {
        a != b
            && (*a - *b)
                .abs()
                .partial_cmp(&(tolerance * (1.0 + b.abs())))
                .is_none_or(|order| order.is_gt())
    });
    assert_eq!(far, None);
}

/// Asserts an error whose text holds all of `words`.
#[track_caller]
pub fn assert_refused<T>(result: TractResult<T>, words: &[&str]) {
    let message = format!("{:#}", result.map(drop).expect_err("it should be refused"));
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} in: {message}");
}

/// The Kolmogorov-Smirnov test of a continuous law, with a false-alarm rate of 1e-6.
pub fn follows(sample: &[f64], law: impl statrs::distribution::ContinuousCDF<f64, f64>) -> bool {
    let (mut sorted, len) = (sample.to_vec(), sample.len() as f64);
    sorted.sort_by(f64::total_cmp);
    sorted
        .iter()
        .enumerate()
        .all(|(rank, &value)| (law.cdf(value) - (rank as f64 + 0.5) / len).abs() < 2.7 / len.sqrt())
}

pub fn is_normal(sample: &[f64], mean: f64, std: f64) -> bool {
    follows(sample, statrs::distribution::Normal::new(mean, std).unwrap())
}

pub fn is_uniform(sample: &[f64], low: f64, high: f64) -> bool {
    sample.iter().all(|value| (low..high).contains(value))
        && follows(sample, statrs::distribution::Uniform::new(low, high).unwrap())
}

/// Whether the share of `value` is within five standard errors of `probability`.
pub fn has_share(sample: &[f64], value: f64, probability: f64) -> bool {
    let (count, len) =
        (sample.iter().filter(|&&other| other == value).count() as f64, sample.len() as f64);
    (count - len * probability).abs() <= 5.0 * (len * probability * (1.0 - probability)).sqrt()
}
