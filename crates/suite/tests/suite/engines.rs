//! The numbers of PyTorch, ONNX Runtime and stock tract, and models for stock tract.

use serde_json::Value;
use tract_onnx_opl::WithOnnx;
use tract_random::streams;
use tract_random_compat::{Imitation, lower_to_stock, restore};
use tract_random_runtime::{Options, describe};

use crate::exports::{exports, inputs_for};
use tract_random_suite::models::{imitating, shaped_uniform};
use tract_random_suite::proto::{branch, noise_like, scan};
use tract_random_suite::*;

/// Holds a model against what the real engine gave, straight and after NNEF, and through a saved
/// state and a clone on the way.
fn matches_reference(name: &str, engine: Imitation) {
    let record: Value = serde_json::from_slice(
        &std::fs::read(project_file(&format!("onnx-models/engines/{name}.json"))).unwrap(),
    )
    .unwrap();
    let model = imitating(onnx_file(&format!("onnx-models/engines/{name}.onnx")), engine).unwrap();
    let input = |(slot, input): (usize, &Value)| {
        let (shape, values): (Vec<usize>, Vec<f64>) = (
            serde_json::from_value(input["shape"].clone()).unwrap(),
            serde_json::from_value(input["values"].clone()).unwrap(),
        );
        Tensor::from_shape(&shape, &values)
            .unwrap()
            .cast_to_dt(model.input_fact(slot).unwrap().datum_type)
            .unwrap()
            .into_owned()
    };
    let inputs: Vec<Tensor> =
        record["inputs"].as_array().unwrap().iter().enumerate().map(input).collect();
    let turns: Vec<Vec<Vec<f64>>> = serde_json::from_value(record["turns"].clone()).unwrap();

    let mut reloaded = through_nnef(&model);
    assert_refused(try_run(Ok(reloaded.clone()), &inputs), &["restore"]);
    restore(&mut reloaded).unwrap();
    let mut sessions =
        vec![plan(&model).spawn_seeded(record["seed"].as_u64().unwrap_or(99)).unwrap()];
    for expected in turns {
        let mut resumed = plan(&reloaded).spawn().unwrap();
        resumed.load_state(&sessions[0].save_state().unwrap()).unwrap();
        sessions.extend([resumed, sessions[0].clone()]);
        for session in &mut sessions {
            let outputs = turn(session, &inputs);
            assert_eq!(outputs.len(), expected.len());
            outputs
                .iter()
                .zip(&expected)
                .for_each(|(output, expected)| assert_close(&reals(output), expected, 2e-6));
        }
    }
}

#[test]
fn torch_at_every_size_and_in_the_files_order() {
    matches_reference("torch_draws", Imitation::Torch);
}

#[test]
fn torchs_masks_choices_and_permutations() {
    matches_reference("torch_choices", Imitation::Torch);
}

#[test]
fn a_sampler_that_the_exporter_rewrote_gets_a_warning() {
    let warnings = |name: &str| {
        let path = project_file(&format!("onnx-models/engines/{name}.onnx"));
        describe(path, &Options::new().generator("torch")).unwrap().warnings
    };
    for exporter in ["dynamo", "legacy"] {
        let found = warnings(&format!("torch_rewrites.{exporter}"));
        let calls = ["randint", "exponential_", "geometric_", "cauchy_", "bernoulli_"];
        assert_eq!(found.len(), calls.len(), "{found:?}");
        assert!(
            calls.iter().all(|call| found.iter().any(|warning| warning.problem.contains(call))),
            "{found:?}"
        );
    }
    for faithful in ["torch_choices", "torch_draws", "torch_vae", "torch_diffusion"] {
        assert_eq!(warnings(faithful), []);
    }
}

#[test]
fn a_torch_vae_and_a_diffusion_step_from_the_seed_alone() {
    matches_reference("torch_vae", Imitation::Torch);
    matches_reference("torch_diffusion", Imitation::Torch);
    let model = onnx_file("onnx-models/exports/nsf_source.dynamo.onnx");
    let [before, after] = [model.clone(), through_nnef(&model)].map(|model| {
        run(&imitating(model, Imitation::Torch).unwrap(), 1, &[full(&[2, 9, 1], 99.0)])
    });
    assert_eq!(before, after);
}

#[test]
fn onnxruntime_by_the_nodes_seeds_or_the_sessions() {
    matches_reference("onnxruntime_draws", Imitation::OnnxRuntime);
    let normal = |name| node("RandomNormal", &[], &[name]).ints("shape", &[5]);
    let outputs = |nodes: [proto::Node; 2]| {
        run(
            &imitating(Graph::new(nodes, &["a", "b"]).load(), Imitation::OnnxRuntime).unwrap(),
            7,
            &[],
        )
    };
    assert_eq!(
        outputs([normal("a"), normal("b")]),
        outputs([normal("a").float("seed", 7.0), normal("b").float("seed", 8.0)])
    );
}

#[test]
fn what_an_engine_would_draw_otherwise_is_refused() {
    for engine in [Imitation::Torch, Imitation::OnnxRuntime] {
        assert_refused(
            imitating(onnx_file("onnx-models/exports/vae_f16.dynamo.onnx"), engine),
            &["random node", "f16"],
        );
        assert_refused(
            imitating(
                Graph::of(node("Poisson", &["p"], &["count"]).custom()).input("p", F32, "2").load(),
                engine,
            ),
            &["\"count\"", engine.name()],
        );
        let mut session =
            plan(&imitating(noise_like("N").load(), engine).unwrap()).spawn().unwrap();
        session.reseed_rows(&[1, 2]).unwrap();
        assert_refused(session.run(values(&[zeros(&[2])])), &["seed per row"]);
    }
    assert_refused(
        imitating(onnx_file("onnx-models/exports/branch_noise.dynamo.onnx"), Imitation::Torch),
        &["If"],
    );
    let dead = Graph::new(
        [node("RandomNormalLike", &["x"], &["unused"]), node("RandomNormalLike", &["x"], &["y"])],
        &["y"],
    )
    .input("x", F32, "2");
    assert_refused(imitating(dead.load(), Imitation::Torch), &["\"y\"", "2 of 2"]);
}

#[test]
fn stock_tracts_numbers_are_kept() {
    for (op, datum_type) in [
        ("RandomNormal", F32),
        ("RandomNormal", DatumType::F64),
        ("RandomUniform", F32),
        ("RandomUniform", DatumType::F64),
    ] {
        let draw =
            node(op, &[], &["y"]).ints("shape", &[3, 7]).dtype(datum_type).float("seed", 4.5);
        let graph = Graph::of(if op == "RandomNormal" {
            draw.float("mean", 0.1).float("scale", 3.0)
        } else {
            draw.float("low", -0.3)
        });
        let stock = tract_onnx::onnx()
            .model_for_proto_model(&graph.at_opset(17))
            .unwrap()
            .into_typed()
            .unwrap();
        let mut archive = Vec::new();
        tract_nnef::nnef().with_onnx().write(&stock, &mut archive).unwrap();
        let turns = |model: &TypedModel| {
            let mut session = plan(model).spawn().unwrap();
            [(); 3].map(|()| turn(&mut session, &[]))
        };
        let ours = framework().model_for_read(&mut &*archive).unwrap();
        for model in [through_nnef(&ours), ours, imitating(graph.load(), Imitation::Tract).unwrap()]
        {
            assert_eq!(turns(&model), turns(&stock));
            let (mut session, mut resumed) =
                (plan(&model).spawn().unwrap(), plan(&model).spawn_seeded(1).unwrap());
            turn(&mut session, &[]);
            resumed.load_state(&session.save_state().unwrap()).unwrap();
            assert_eq!(turn(&mut resumed, &[]), turns(&stock)[1]);
            assert_eq!(run(&model, 1, &[]), run(&graph.load(), 1, &[]));
        }
    }
}

/// The model as an unmodified tract reads it after `convert --stock`.
fn for_stock(model: TypedModel) -> TractResult<TypedModel> {
    let (mut model, folder) = (model.into_decluttered()?, tempfile::tempdir()?);
    lower_to_stock(&mut model)?;
    tract_random::nnef::save(framework(), &model, folder.path().join("m.nnef.tar"))?;
    tract_nnef::nnef().with_onnx().model_for_path(folder.path().join("m.nnef.tar"))
}

fn stock_run(graph: Graph, inputs: &[Tensor]) -> Vec<f64> {
    reals(&turn(&mut plan(&for_stock(graph.load()).unwrap()).spawn().unwrap(), inputs)[0])
}

#[test]
fn lowered_draws_keep_their_laws_in_every_float_type() {
    for datum_type in [DatumType::F16, F32, DatumType::F64] {
        let cast = |tensor: Tensor| [tensor.cast_to_dt(datum_type).unwrap().into_owned()];
        let graph =
            |node: proto::Node| Graph::of(node.float("seed", 1.0)).input("x", datum_type, "N,K");
        let quarters = cast(full(&[3000, 4], 0.25));
        assert!(is_uniform(
            &stock_run(
                graph(node("RandomUniformLike", &["x"], &["y"]).float("low", -1.0)),
                &quarters
            ),
            -1.0,
            1.0
        ));
        assert!(is_normal(
            &stock_run(
                graph(
                    node("RandomNormalLike", &["x"], &["y"]).float("mean", 1.0).float("scale", 3.0)
                ),
                &quarters
            ),
            1.0,
            3.0
        ));
        assert!(has_share(
            &stock_run(graph(node("Bernoulli", &["x"], &["y"])), &quarters),
            1.0,
            0.25
        ));
        let by_tensor = stock_run(
            graph(node("Uniform", &["", "x"], &["y"]).custom().dtype(datum_type)),
            &quarters,
        );
        assert!(is_uniform(&by_tensor, 0.0, 0.25));
        let dropout =
            graph(node("Dropout", &["x", "", "on"], &["y"])).input("on", DatumType::Bool, "");
        assert!(has_share(
            &stock_run(dropout.clone(), &[quarters[0].clone(), tensor0(true)]),
            0.5,
            0.5
        ));
        assert!(has_share(&stock_run(dropout, &[quarters[0].clone(), tensor0(false)]), 0.25, 1.0));

        let logits = cast(tensor2(&[
            [1000f32, 1001.0, 0.0, f32::NEG_INFINITY],
            [-1000.0, -999.0, -3000.0, -3000.0],
        ]));
        let picks =
            stock_run(graph(node("Multinomial", &["x"], &["y"]).int("sample_size", 3000)), &logits);
        assert!(
            picks
                .chunks(3000)
                .all(|row| has_share(row, 0.0, 0.26894) && row.iter().all(|&class| class < 2.0))
        );
        let distinct = stock_run(
            graph(
                node("Categorical", &["x"], &["y"])
                    .custom()
                    .int("samples", 2)
                    .int("replacement", 0),
            ),
            &logits,
        );
        assert!(distinct.chunks(2).all(|row| row[0] + row[1] == 1.0));
    }
}

#[test]
fn lowered_twins_stay_apart() {
    let nodes = [
        node("RandomNormalLike", &["x"], &["a"]),
        node("RandomNormalLike", &["x"], &["b"]),
        node("Sub", &["a", "b"], &["y"]),
    ];
    assert!(
        stock_run(Graph::new(nodes, &["y"]).input("x", F32, "N"), &[zeros(&[100])])
            .iter()
            .any(|difference| difference.abs() > 0.5)
    );
}

#[test]
fn all_exports_without_control_flow_run_in_stock_tract() {
    let files: Vec<_> = exports()
        .into_iter()
        .filter(|file| !file.starts_with("loop_") && !file.starts_with("branch_"))
        .collect();
    assert_eq!(files.len(), 45);
    for file in files {
        let model = onnx_file(&format!("onnx-models/exports/{file}"));
        let (inputs, lowered) = (inputs_for(&model, 100), for_stock(model.clone()).expect(&file));
        let mut session = plan(&lowered).spawn().unwrap();
        let (first, ours) = (turn(&mut session, &inputs), run(&model, 1, &inputs));
        assert!(
            streams(&lowered).unwrap().is_empty() && turn(&mut session, &inputs) != first,
            "{file}"
        );
        assert!(
            first.iter().zip(ours).all(|(stock, ours)| stock.shape() == ours.shape()
                && stock.datum_type() == ours.datum_type()),
            "{file}"
        );
    }
}

#[test]
fn what_cannot_be_lowered_is_refused_by_node() {
    assert_refused(
        for_stock(
            Graph::of(node("Poisson", &["x"], &["counts"]).custom()).input("x", F32, "2").load(),
        ),
        &["\"counts\"", "stock"],
    );
    let like = |output| node("RandomNormalLike", &["x"], &[output]);
    assert_refused(
        for_stock(
            Graph::of(branch(like("a"), like("b"), "y"))
                .input("x", F32, "2")
                .input("c", DatumType::Bool, "")
                .load(),
        ),
        &["\"y\"", "If"],
    );
    let bare = scan(Graph::of(node("RandomNormal", &[], &["n"]).ints("shape", &[2])), "2", "y");
    assert_refused(for_stock(Graph::of(bare).input("x", F32, "3,2").load()), &["\"n\"", "Scan"]);
}

#[test]
fn twins_differ_under_every_seed_that_onnxruntime_takes_for_1() {
    let twins = ["a", "b"].map(shaped_uniform);
    let model = imitating(Graph::new(twins, &["a", "b"]).load(), Imitation::OnnxRuntime).unwrap();
    let expected = run(&model, 1, &[]);
    assert_ne!(expected[0], expected[1]);
    for seed in [0, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32] {
        assert_eq!(run(&model, seed, &[]), expected, "{seed}");
    }
    assert_eq!(run(&model, 2, &[])[0], expected[1]);
}

#[test]
fn a_generator_that_replaces_another_survives_nnef() {
    use tract_random::Generator::Xoshiro;
    use tract_random::transforms::set_generator;
    let seeded = || Graph::of(shaped_uniform("y").float("seed", 3.0)).load();
    for engine in Imitation::ALL {
        let (mut engine_last, mut ours_last) = (seeded(), imitating(seeded(), *engine).unwrap());
        set_generator(&mut engine_last, Xoshiro).unwrap();
        set_generator(&mut ours_last, Xoshiro).unwrap();
        for model in [imitating(engine_last, *engine).unwrap(), ours_last] {
            let mut reloaded = through_nnef(&model);
            tract_random_compat::restore(&mut reloaded).unwrap();
            assert_eq!(run(&reloaded, 1, &[]), run(&model, 1, &[]), "{engine:?}");
        }
    }
}
