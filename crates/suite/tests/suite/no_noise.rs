//! Runs without noise: by request, by the transform, and from the command.

use prost::Message;
use tract_random::transforms::NoNoise;
use tract_random_compat::lower_to_stock;
use tract_random_runtime::{Model, Options, Request, SeedInput};

use tract_random_suite::models::{dropout, in_training};
use tract_random_suite::proto::{branch, looping, scan, walk};
use tract_random_suite::*;

fn without_noise(mut model: TypedModel) -> TractResult<TypedModel> {
    model.transform(&NoNoise).map(|()| model)
}

fn archive(model: &TypedModel) -> Vec<u8> {
    let mut bytes = Vec::new();
    framework().write(&model.clone().into_decluttered().unwrap(), &mut bytes).unwrap();
    bytes
}

fn request(model: &Model, inputs: &[Tensor]) -> Request {
    let names = model.description().inputs.iter().map(|input| input.name());
    names.zip(inputs).fold(Request::new(), |all, (name, tensor)| all.input(name, tensor.clone()))
}

/// Holds the outputs against `expected`: by request and by the transform, before and after NNEF.
#[track_caller]
fn assert_gives(graph: &Graph, inputs: &[Tensor], expected: &[&[f64]], tolerance: f64) {
    let mut results = Vec::new();
    for bytes in [graph.at_opset(22).encode_to_vec(), archive(&graph.load())] {
        let model = Model::load(bytes).unwrap();
        let noisy = || model.run(request(&model, inputs).seed(1)).unwrap();
        let before = noisy();
        let outputs = model.run(request(&model, inputs).noise(false)).unwrap();
        assert_eq!(noisy(), before);
        results.push(outputs.into_iter().map(Arc::unwrap_or_clone).collect());
    }
    for model in both_forms(graph.load()) {
        for quiet in both_forms(without_noise(model).unwrap()) {
            assert!(tract_random::streams(&quiet).unwrap().is_empty());
            results.push(run(&quiet, 5, inputs));
        }
    }
    for outputs in results {
        assert_eq!(outputs.len(), expected.len());
        outputs
            .iter()
            .zip(expected)
            .for_each(|(ours, exact)| assert_close(&reals(ours), exact, tolerance));
    }
}

#[test]
fn each_draw_gives_its_mean_or_its_likeliest_value() {
    let nodes = [
        node("RandomNormalLike", &["x"], &["normal"]).float("mean", 3.0),
        node("RandomUniform", &[], &["uniform"]).ints("shape", &[2]).float("high", 5.0),
        node("Bernoulli", &["x"], &["coin"]),
        node("Multinomial", &["x"], &["class"]).int("sample_size", 2),
        node("Gamma", &["x"], &["gamma"]).float("scale", 4.0).custom(),
        node("Permutation", &[], &["order"]).ints("shape", &[3]).custom(),
    ];
    let graph = Graph::new(nodes, &["normal", "uniform", "coin", "class", "gamma", "order"])
        .input("x", F32, "N,3");
    let expected: [&[f64]; 6] =
        [&[3.0; 3], &[2.5; 2], &[0.0, 1.0, 1.0], &[1.0; 2], &[2.0, 3.0, 3.0], &[0.0, 1.0, 2.0]];
    assert_gives(&graph, &[tensor2(&[[0.5f32, 0.75, 0.75]])], &expected, 0.0);
    assert_gives(&walk("1"), &[tensor0(2i64), full(&[1], 7.0)], &[&[7.0], &[0.0; 2]], 0.0);
}

#[test]
fn dropout_gives_its_input_wherever_it_stands() {
    let (x, exact) =
        (tensor2(&[[0.1f32, -7.3], [1e38, 3.3]]), [0.1f32, -7.3, 1e38, 3.3].map(f64::from));
    let plain = Graph::of(dropout("x", &["y", "mask"])).input("x", F32, "N,2");
    let only_x = std::slice::from_ref(&x);
    assert_gives(&in_training(plain.clone()), only_x, &[&exact, &[1.0; 4]], 0.0);
    let at_run_time = plain.input("ratio", F32, "").input("training", DatumType::Bool, "");
    assert_gives(
        &at_run_time,
        &[x.clone(), tensor0(0.9f32), tensor0(true)],
        &[&exact, &[1.0; 4]],
        0.0,
    );

    let scanned =
        Graph::of(scan(Graph::of(dropout("step", &["out"])), "2", "y")).input("x", F32, "N,2");
    assert_gives(&in_training(scanned), only_x, &[&exact], 0.0);
    let chosen = branch(dropout("x", &["a"]), node("Neg", &["x"], &["b"]), "y");
    let chosen = Graph::of(chosen).input("x", F32, "N,2").input("c", DatumType::Bool, "");
    assert_gives(&in_training(chosen), &[x.clone(), tensor0(true)], &[&exact], 0.0);
    let looped =
        looping([dropout("position", &["next"]), node("Identity", &["next"], &["row"])], "2,2");
    assert_gives(&in_training(looped), &[tensor0(1i64), x], &[&exact, &exact], 0.0);
}

#[test]
fn only_the_dropouts_own_scale_goes() {
    let nodes = [
        // tract folds the scale into this constant.
        dropout("three", &["weight"]),
        node("Mul", &["x", "weight"], &["y"]),
        dropout("x", &["unused", "mask"]),
        node("Where", &["mask", "x", "zero"], &["masked"]),
        // tract merges this with the division of the next Dropout.
        node("Div", &["x", "keep"], &["scaled"]),
        dropout("x", &["z"]),
    ];
    let graph = Graph::new(nodes, &["y", "masked", "scaled", "z"]).input("x", F32, "N");
    let graph = graph
        .constant("three", tensor0(3f32))
        .constant("zero", tensor0(0f32))
        .constant("keep", tensor0(0.3f32));
    assert_gives(
        &in_training(graph),
        &[full(&[1], 6.0)],
        &[&[18.0], &[6.0], &[20.0], &[6.0]],
        1e-6,
    );
}

#[test]
fn an_archive_without_the_mark_is_recognised_or_refused() {
    let unmarked = |graph: Graph| {
        let mut model = in_training(graph.input("x", F32, "2")).load().into_decluttered().unwrap();
        let folder = tempfile::tempdir().unwrap();
        tract_random::nnef::save(framework(), &model, folder.path()).unwrap();
        let path = folder.path().join("graph.nnef");
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains("onnx_op"));
        std::fs::write(&path, text.replace(r#", onnx_op = "Dropout""#, "")).unwrap();
        model = tract_random::nnef::load(framework(), folder.path()).unwrap();
        (Model::load(folder.path()).unwrap(), model)
    };
    let x = [tensor1(&[0.1f32, 5.0])];
    let (served, model) = unmarked(Graph::of(dropout("x", &["y"])));
    assert_eq!(served.run(request(&served, &x).noise(false)).unwrap()["y"], x[0]);
    assert_eq!(run(&without_noise(model).unwrap(), 1, &x), x);

    let folded = Graph::new([dropout("three", &["y"]), node("Mul", &["x", "y"], &["z"])], &["z"]);
    let (served, model) = unmarked(folded.constant("three", tensor0(3f32)));
    assert!(served.run(request(&served, &x)).is_ok());
    assert_refused(
        served.run(request(&served, &x).noise(false)).map_err(Into::into),
        &["\"y\"", "Dropout"],
    );
    assert_refused(without_noise(model), &["\"y\"", "Dropout"]);
}

#[test]
fn a_half_precision_scale_that_overflows_goes_too() {
    let graph = Graph::of(dropout("x", &["y"])).input("x", DatumType::F16, "1");
    let graph = graph.constant("ratio", tensor0(0.99999f32)).constant("training", tensor0(true));
    assert_gives(&graph, &[tensor1(&[f16::from_f32(1.5)])], &[&[1.5]], 0.0);
}

#[test]
fn it_goes_with_the_other_options() {
    let nodes = [
        node("RandomNormalLike", &["x"], &["e"]),
        node("Add", &["x", "e"], &["s"]),
        dropout("s", &["y"]),
    ];
    let graph = in_training(Graph::new(nodes, &["y"]).input("x", F32, "N,2"));
    let x = [tensor2(&[[1.5f32, -3.0]])];
    for options in [
        Options::new().f32_to_f16(true),
        Options::new().generator("torch"),
        Options::new().time_axis(None, 1),
        Options::new().seed_input(SeedInput::per_row()),
    ] {
        for (options, asks) in [(options.clone(), true), (options.noise(false), false)] {
            let model = Model::load_with(graph.at_opset(22).encode_to_vec(), &options).unwrap();
            // With no random node left, a seed input is one like any other.
            let outputs = model
                .run(tract_random_runtime::internal::make_up_inputs(
                    request(&model, &x).noise(!asks),
                    !asks,
                ))
                .unwrap();
            assert_eq!(reals(&outputs["y"]), [1.5, -3.0], "{options:?}");
        }
    }
    let mut for_stock = without_noise(graph.load()).unwrap().into_decluttered().unwrap();
    lower_to_stock(&mut for_stock).unwrap();
    let for_stock = tract_nnef::nnef().model_for_read(&mut &*archive(&for_stock)).unwrap();
    assert_eq!(run(&for_stock, 1, &x), x);
}
