//! Damaged arguments give an error or a result, and never a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tract_random::kernels::rand::RngExt;
use tract_random::kernels::rand::seq::IndexedRandom;
use tract_random::kernels::{Distribution, StreamRng};

use tract_random_suite::*;

const TRIALS: usize = 3000;

/// Counts the runs that succeed, and asserts that none panics.
fn survivors(
    mut trial: impl FnMut(&mut StreamRng) -> (String, Box<dyn FnOnce() -> bool>),
) -> usize {
    let mut rng = StreamRng::new(1);
    let outcomes: Vec<_> = (0..TRIALS)
        .map(|_| trial(&mut rng))
        .map(|(text, run)| catch_unwind(AssertUnwindSafe(run)).map_err(|_| text))
        .collect();
    let panics: Vec<_> =
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).take(8).collect();
    assert!(panics.is_empty(), "{panics:#?}");
    outcomes.iter().filter(|outcome| **outcome == Ok(true)).count()
}

#[test]
fn nnef_loaders() {
    let arguments = [
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "1e39",
        "-inf",
        "4294967296",
        "9223372036854775807",
        "99999999999999999999999999999999999999999",
        "true",
        "\"\"",
        "\"nan\"",
        "\"f16\"",
        "\"u8\"",
        "\"%ff\"",
        "\"tract\"",
        "\"normal\"",
        "\"body\"",
        "[]",
        "[0]",
        "[2]",
        "[2, 3]",
        "[-1]",
        "[0.5, 2.0]",
        "[[1.0], [2.0, 3.0]]",
        "[[]]",
        "[4611686018427387904, 4]",
        "[\"a\"]",
        "[x]",
        "(1, 2)",
        "x",
        "n",
        "N",
    ];
    let (nnef, folder) = (framework(), tempfile::tempdir().unwrap());
    let ours = nnef
        .registries
        .iter()
        .flat_map(|registry| &registry.primitives)
        .filter(|(id, _)| id.0.starts_with("tract_random_"));
    let mut primitives: Vec<_> =
        ours.map(|(id, primitive)| (id.0.clone(), primitive.decl.parameters.clone())).collect();
    primitives.sort_by(|a, b| a.0.cmp(&b.0));
    let ran = survivors(|rng| {
        let (name, parameters) = primitives.choose(rng).unwrap();
        let mut given = Vec::new();
        for (position, parameter) in parameters.iter().enumerate() {
            if rng.random_bool(if position < 2 || parameters.len() < 6 { 0.7 } else { 0.08 }) {
                let value = if rng.random_bool(0.4) {
                    ["x", "1", "2"].choose(rng)
                } else {
                    arguments.choose(rng)
                };
                given.push(format!("{} = {}", parameter.id.0, value.unwrap()));
            }
        }
        let call = format!("{name}({})", given.join(", "));
        let text = format!(
            "version 1.0; extension tract_registry tract_core; extension tract_registry tract_random_torch; extension tract_symbol N;
             fragment body(a: tensor<scalar>) -> (b: tensor<scalar>) {{ b = tract_random_normal(like = a); }}
             graph g(x, n) -> (y) {{
                 x = external<scalar>(shape = [N, 3]); n = tract_core_external(shape = [], datum_type = \"i64\"); y = {call};
             }}"
        );
        std::fs::write(folder.path().join("graph.nnef"), text).unwrap();
        let path = folder.path().to_owned();
        (
            call,
            Box::new(move || {
                try_run(tract_random::nnef::load(nnef, path), &[full(&[2, 3], 0.5), tensor0(3i64)])
                    .is_ok()
            }),
        )
    });
    assert!(ran > TRIALS / 30, "only {ran} trials got as far as a result");
}

#[test]
fn onnx_converters() {
    let standard = [
        "RandomUniform",
        "RandomNormal",
        "RandomUniformLike",
        "RandomNormalLike",
        "Bernoulli",
        "Multinomial",
        "Dropout",
    ];
    let onnx = Arc::new(tract_onnx::onnx().with_tract_random());
    let ran = survivors(|rng| {
        let (distribution, is_custom) =
            (Distribution::all().choose(rng).unwrap(), rng.random_bool(0.4));
        let custom: String = distribution
            .name()
            .split('_')
            .map(|word| word[..1].to_uppercase() + &word[1..])
            .collect();
        let inputs: Vec<&str> = (0..*[0, 1, 1, 1, 2, 3, 4].choose(rng).unwrap())
            .map(|_| *["x", "x", "", "scalar", "flag", "dims", "empty"].choose(rng).unwrap())
            .collect();
        let outputs: &[&str] =
            [&["y"][..], &["y"], &["y"], &["y"], &["y", "z"], &["", "y"], &["y", "", "z"]]
                .choose(rng)
                .unwrap();
        let mut node = if is_custom {
            node(&custom, &inputs, outputs).custom()
        } else {
            node(standard.choose(rng).unwrap(), &inputs, outputs)
        };
        for _ in 0..rng.random_range(0..3) {
            let name = *[
                "shape",
                "shape",
                "dtype",
                "seed",
                "low",
                "high",
                "scale",
                "sample_size",
                "samples",
                "axis",
                "alpha",
            ]
            .choose(rng)
            .unwrap();
            node = match rng.random_range(0..4) {
                0 => node.float(
                    name,
                    *[0.0, -1.0, 0.5, f32::NAN, f32::INFINITY, f32::MAX].choose(rng).unwrap(),
                ),
                1 => node.int(
                    name,
                    *[0, 1, 7, 8, 10, 16, 99, -1, i64::MAX, i64::MIN].choose(rng).unwrap(),
                ),
                2 => node.ints(
                    name,
                    [&[][..], &[0], &[2, 3], &[-1], &[i64::MAX, 2], &[0, i64::MAX, i64::MAX]]
                        .choose(rng)
                        .unwrap(),
                ),
                _ => node.text(name, ["", "1", "nan"].choose(rng).unwrap()),
            };
        }
        let text = format!(
            "{} {inputs:?} {outputs:?} {:?}",
            node.0.op_type,
            node.0.attribute.iter().map(|a| (&a.name, a.f, a.i, &a.ints)).collect::<Vec<_>>()
        );
        let graph = Graph::new([node], &["y"])
            .input("x", F32, "N,3")
            .constant("scalar", tensor0(0.5f32))
            .constant("flag", tensor0(true));
        let (graph, onnx) = (
            graph.constant("dims", tensor1(&[2i64, -3])).constant("empty", zeros(&[0])),
            onnx.clone(),
        );
        (
            text,
            Box::new(move || {
                try_run(
                    onnx.model_for_proto_model(&graph.at_opset(22))
                        .and_then(|model| model.into_typed()),
                    &[full(&[2, 3], 0.5)],
                )
                .is_ok()
            }),
        )
    });
    assert!(ran > TRIALS / 30, "only {ran} trials got as far as a result");
}
