//! What survives NNEF, and what a hand-written graph may say.

use tract_onnx_opl::WithOnnx;
use tract_random::{Draw, Random, Seed, input_names, output_names, streams};

use tract_random_suite::proto::scan;
use tract_random_suite::*;

fn stream_names(model: &TypedModel) -> Vec<&str> {
    streams(model).unwrap().iter().map(|info| info.draw.stream()).collect()
}

#[test]
fn parameters_and_seeds_survive_exactly() {
    for seed in [
        Seed::Integer(u64::MAX),
        Seed::Integer(1 << 63),
        Seed::Float(0.1),
        Seed::Float(-0.0),
        Seed::Float(-3e38),
        Seed::Float(f32::INFINITY),
    ] {
        let draws = [
            Draw::new("y", "normal", [("mean", 0.1f64.into()), ("std", 1e-300.into())])
                .unwrap()
                .with_datum_type(DatumType::F64),
            Draw::new(
                "y",
                "truncated_normal",
                [("low", f64::NEG_INFINITY.into()), ("high", (-1e30).into())],
            )
            .unwrap()
            .with_datum_type(F32),
            Draw::new("y", "integer", [("low", (u64::MAX - 9).into()), ("high", u64::MAX.into())])
                .unwrap()
                .with_datum_type(DatumType::U64),
        ];
        for draw in draws {
            let mut model = TypedModel::default();
            let output = Random::new(draw.with_seed(seed), [5]).wire(&mut model, "y", &[]).unwrap();
            model.select_output_outlets(&[output]).unwrap();
            let reloaded = through_nnef(&model);
            assert_eq!(streams(&reloaded).unwrap()[0].draw, streams(&model).unwrap()[0].draw);
            assert_eq!(
                streams(&reloaded).unwrap()[0].draw.seed().unwrap().to_string(),
                seed.to_string()
            );
        }
    }
    let bounds = tensor1(&[1i64 << 40, (1 << 62) + 1]);
    let graph = Graph::of(node("Integer", &["low", "high"], &["y"]).custom())
        .constant("low", bounds.clone())
        .constant("high", tensor1(&[(1i64 << 40) + 1, (1 << 62) + 2]));
    assert_eq!(run(&through_nnef(&graph.load()), 1, &[])[0], bounds);
}

#[test]
fn any_name_survives_as_text() {
    for name in [
        "a\"); evil = \"",
        "it's\n\\ 100%41",
        "größe/噪声:0",
        "../up",
        "1",
        "inf_x",
        "graph",
        "N",
        "tract_onnx_random(",
        "a.b",
    ] {
        let (input, twin) = (format!("{name} in"), name.replace('.', "_") + "_");
        let nodes = [
            node("RandomNormalLike", &[&input], &[name]),
            node("Add", &[name, "a_b"], &[&twin]),
            node("Identity", &[name], &["copy"]),
        ];
        let graph = Graph::new(nodes, &[name, &twin, "copy"])
            .input(&input, F32, "N,inf_length")
            .constant("a_b", full(&[3, 1, 3], 1.0));
        let mut model = graph.load();
        model.properties.insert("onnx.doc_string".into(), rctensor0(name.to_owned()));
        let reloaded = through_nnef(&through_nnef(&model));
        assert_eq!(
            (input_names(&reloaded), output_names(&reloaded)),
            (vec![input], vec![name.into(), twin, "copy".into()])
        );
        assert_eq!(stream_names(&reloaded), [name]);
        assert_eq!(reloaded.properties["onnx.doc_string"], model.properties["onnx.doc_string"]);
        assert_eq!(
            format!("{:?}", reloaded.input_fact(0).unwrap()),
            format!("{:?}", model.input_fact(0).unwrap())
        );
        assert_eq!(run(&reloaded, 1, &[zeros(&[2, 3])]), run(&model, 1, &[zeros(&[2, 3])]));
    }
}

#[test]
fn two_outputs_of_one_tensor_keep_both_names() {
    let nodes =
        [node("RandomNormal", &[], &["y"]).ints("shape", &[2]), node("Identity", &["y"], &["z"])];
    assert_eq!(
        output_names(plan(&through_nnef(&Graph::new(nodes, &["y", "z"]).load())).model()),
        ["y", "z"]
    );
}

#[test]
fn tracts_own_writer_and_reader_keep_the_noise() {
    let model = Graph::of(scan(Graph::of(node("RandomNormalLike", &["step"], &["n"])), "3", "y"))
        .input("x", F32, "2,3")
        .load()
        .into_decluttered()
        .unwrap();
    let (nnef, mut archive) = (tract_nnef::nnef().with_tract_random(), Vec::new());
    nnef.write(&model, &mut archive).unwrap();
    assert_eq!(
        run(&nnef.model_for_read(&mut &*archive).unwrap(), 1, &[zeros(&[2, 3])]),
        run(&model, 1, &[zeros(&[2, 3])])
    );
}

#[test]
fn streams_are_named_by_identifiers_and_scoped_by_calls() {
    let text = r#"
        fragment noisy(x: tensor<scalar>) -> (out: tensor<scalar>) {
            a = tract_random_normal(like = x);
            b = tract_random_normal(like = x, stream = "fixed");
            out = a + b;
        }
        graph g() -> (y) {
            start = tract_random_uniform(shape = [2]);
            middle = noisy(start);
            y = noisy(middle);
        }"#;
    let model = nnef_text_with(framework(), text).unwrap();
    assert_eq!(
        stream_names(&model),
        ["start", "middle/noisy/a", "middle/noisy/fixed", "y/noisy/a", "y/noisy/fixed"]
    );
    assert_eq!(run(&through_nnef(&model), 1, &[]), run(&model, 1, &[]));
    let one_expression = nnef_text_with(
        framework(),
        "fragment f() -> (n: tensor<scalar>) { n = tract_random_normal(); } graph g() -> (y) { y = f() - f(); }",
    );
    assert_eq!(stream_names(&one_expression.unwrap()), ["y/f/n", "y/f/n~2"]);
    assert_refused(
        nnef_body("y = tract_random_normal(shape = [2]) - tract_random_normal(shape = [2]);"),
        &["duplicate", "\"y\""],
    );
}

#[test]
fn mistakes_in_a_hand_written_graph_are_named() {
    let cases = [
        ("normal(stddev = 2.0, shape = [2])", "stddev"),
        ("normal(0.0, mean = 2.0, shape = [2])", "twice"),
        ("gamma(shape = [2])", "needs the parameter alpha"),
        ("normal(shape = [2], datum_type = \"i32\")", "i32"),
        ("normal(shape = [2], datum_type = \"float\")", "float"),
        ("normal(shape = [2], generator = \"mersenne\")", "mersenne"),
        ("normal(shape = [2], seed = 18446744073709551616)", "64 bits"),
        ("normal(shape = [-2])", "negative"),
        ("normal(shape = [2], like = [1.0])", "at most one"),
        ("normal(samples = 2)", "logits"),
        ("normal([0.0, 1.0], shape = [3])", "[3]"),
        ("gamma([1.0, -2.0])", "alpha[1] = -2"),
    ];
    for (call, cause) in cases {
        assert_refused(
            try_run(nnef_body(&format!("y = tract_random_{call};")), &[]),
            &["\"y\"", cause],
        );
    }
}

#[test]
fn stock_archives_obey_a_session_seed_in_any_order_of_extensions() {
    let text = r#"
        extension tract_registry tract_onnx;
        graph g() -> (y, z) {
            y = tract_onnx_random(datum_type = "F32", shape = [40, 50], dist = "normal", parameters = [1.0, 2.0], seed = 5);
            z = tract_onnx_multinomial(y, dtype = 7, sample_size = 3);
        }"#;
    let nnef = tract_nnef::nnef;
    let frameworks = [
        nnef().with_tract_random(),
        nnef().with_tract_random().with_onnx(),
        nnef().with_onnx().with_tract_random(),
    ];
    let [first, second, third] = frameworks.map(|nnef| nnef_text_with(&nnef, text).unwrap());
    let outputs = run(&first, 1, &[]);
    assert!(
        is_normal(&reals(&outputs[0]), 1.0, 2.0)
            && outputs[1].shape() == [40, 3]
            && outputs[1].datum_type() == DatumType::I64
    );
    assert!(
        run(&second, 1, &[]) == outputs
            && run(&through_nnef(&third), 1, &[]) == outputs
            && run(&first, 2, &[])[0] != outputs[0]
    );
}

#[test]
fn a_clamped_dimension_survives_nnef() {
    let mut model = TypedModel::default();
    let length = model.symbols.sym("N").to_dim();
    model.add_source("x", f32::fact([length.clone()])).unwrap();
    let output = Random::new(Draw::new("y", "normal", []).unwrap(), [length.mini(5.into())])
        .wire(&mut model, "y", &[])
        .unwrap();
    model.select_output_outlets(&[output]).unwrap();
    for (given, drawn) in [(3, 3), (9, 5)] {
        assert_eq!(run(&through_nnef(&model), 1, &[zeros(&[given])])[0].shape(), [drawn]);
    }
}

#[test]
fn weights_in_blocks_of_four_bits_survive() {
    use tract_nnef::tract_core::tract_linalg::block_quant::{BlockQuant, BlockQuantStorage, Q4_0};
    let folder = tempfile::tempdir().unwrap();
    let weights = Vec::from_iter((0..8 * 64).map(|index| (index as f32 * 0.37).sin()));
    let blocks =
        BlockQuantStorage::new(Box::new(Q4_0), 8, 64, Q4_0.quant_f32(&weights).unwrap().into());
    let blocks = blocks.unwrap().into_tensor_with_shape(F32, &[8, 64]);
    let mut file = std::fs::File::create(folder.path().join("w.dat")).unwrap();
    tract_nnef::tensors::write_tensor(&mut file, &blocks).unwrap();
    let x = [tensor1(&weights[100..228]).into_shape(&[2, 64]).unwrap()];
    for product in [
        "linear(x, w)",
        "matmul(w, x, transposeB = true)",
        "matmul(unsqueeze(x, axes = [0]), unsqueeze(w, axes = [0]), transposeB = true)",
        "tract_core_einsum([w, x], expr = \"nk,mk->mn\", acc = \"f32\", output = \"\")",
        "tract_core_gather(w, tract_core_cast([3, 1], to = \"i64\"), axis = 0, datum_type = \"f32\") + x",
    ] {
        let text = format!(
            "version 1.0; extension tract_registry tract_core; graph g(x) -> (y) {{
                x = external<scalar>(shape = [2, 64]); w = variable<scalar>(shape = [8, 64], label = 'w'); y = {product}; }}"
        );
        std::fs::write(folder.path().join("graph.nnef"), text).unwrap();
        let stock = tract_nnef::nnef().model_for_path(folder.path()).unwrap();
        let ours = tract_random::nnef::load(framework(), folder.path()).unwrap();
        for model in both_forms(ours) {
            assert_close(&reals(&run(&model, 1, &x)[0]), &reals(&run(&stock, 1, &x)[0]), 0.1);
        }
    }
}

#[test]
fn a_slice_to_half_a_length_survives() {
    let text = "extension tract_registry tract_core; extension tract_symbol S; graph g(x) -> (y) {
        x = external<scalar>(shape = [S]);  half = div(squeeze(tract_core_shape_of(x), axes = [0]), 2);
        y = slice(x, axes = [0], begin = [0], end = [select(half < 0, ceil(half), floor(half))], stride = [1]); }";
    for model in both_forms(nnef_text_with(framework(), text).unwrap()) {
        assert_eq!(reals(&run(&model, 1, &[tensor1(&[1f32, 2.0, 3.0, 4.0, 5.0])])[0]), [1.0, 2.0]);
    }
}

#[test]
fn an_archive_that_does_not_load_again_takes_no_files_place() {
    let mut nnef = tract_nnef::nnef().with_tract_random();
    let mut misspelt = Registry::new("tract_nnef");
    misspelt.register_dumper(|_, _, _: &Random| Ok(Some(invocation("no_such_op", &[], &[]))));
    nnef.registries.insert(0, misspelt);
    let (folder, model) =
        (tempfile::tempdir().unwrap(), nnef_body("y = tract_random_normal(shape = [2]);").unwrap());
    for name in ["m.nnef.tar", "m.nnef.tgz", "folder"] {
        let path = folder.path().join(name);
        tract_random::nnef::save(framework(), &model, &path).unwrap();
        assert_refused(
            tract_random::nnef::save(&nnef, &model, &path),
            &["does not load again", "no_such_op"],
        );
        tract_random::nnef::load(framework(), &path).unwrap();
    }
}
