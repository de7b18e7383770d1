//! What tract's optimiser and transforms may do to a draw, and what they may not.

use tract_nnef::tract_core::transform::{ModelTransform, get_transform};
use tract_random::transforms::F32ToF16;
use tract_random::{Draw, Random, RandomLike, RandomTensor, distributions, streams};

use tract_random_suite::proto::{branch, scan};
use tract_random_suite::*;

#[test]
fn twin_draws_are_not_merged() {
    let like = |output| node("RandomNormalLike", &["x"], &[output]);
    let shaped = |output| node("RandomNormal", &[], &[output]).ints("shape", &[5000]);
    for twins in [[like("a"), like("b")], [shaped("a"), shaped("b")]] {
        let graph = Graph::new(twins.into_iter().chain([node("Sub", &["a", "b"], &["y"])]), &["y"])
            .input("x", F32, "N");
        for model in both_forms(graph.load()) {
            assert!(is_normal(&reals(&run(&model, 1, &[zeros(&[5000])])[0]), 0.0, 2f64.sqrt()));
        }
    }
}

#[test]
fn a_draw_from_constants_is_not_folded() {
    for op in ["RandomUniformLike", "Bernoulli", "Multinomial"] {
        let node = if op == "Multinomial" {
            node(op, &["c"], &["y"]).int("sample_size", 30)
        } else {
            node(op, &["c"], &["y"])
        };
        for model in
            both_forms(Graph::of(node.float("seed", 1.0)).constant("c", full(&[3, 5], 0.5)).load())
        {
            let mut session = plan(&model).spawn().unwrap();
            assert_ne!(turn(&mut session, &[]), turn(&mut session, &[]), "{op}");
        }
    }
}

#[test]
fn slices_and_transposes_see_one_and_the_same_draw() {
    let nodes = [
        node("RandomNormalLike", &["x"], &["noise"]),
        node("Slice", &["noise", "zero", "one", "one"], &["left"]),
        node("Slice", &["noise", "one", "three", "one"], &["right"]),
        node("Transpose", &["right"], &["y"]),
    ];
    let graph = |outputs| {
        let constants = [("zero", 0i64), ("one", 1), ("three", 3)].into_iter();
        constants
            .fold(Graph::new(nodes.clone(), outputs), |graph, (name, value)| {
                graph.constant(name, tensor1(&[value]))
            })
            .input("x", F32, "4,3")
            .load()
    };
    let noise = run(&graph(&["noise"]), 1, &[zeros(&[4, 3])]).remove(0);
    let expected =
        [noise.slice(1, 0, 1).unwrap(), noise.slice(1, 1, 3).unwrap().move_axis(0, 1).unwrap()];
    assert_eq!(run(&graph(&["left", "y"]), 1, &[zeros(&[4, 3])]), expected);
}

#[test]
fn the_input_of_a_like_is_dropped_where_its_shape_is_known() {
    let like = |op| {
        Graph::new(
            [
                node(op, &["x"], &["h"]),
                node("RandomNormalLike", &["h"], &["y"]).dtype(DatumType::F64),
            ],
            &["y"],
        )
        .input("x", F32, "N,3")
        .load()
    };
    let (known, inputs) = (like("Tanh"), [full(&[2, 3], 1.0)]);
    let optimised = plan(&known);
    assert!(optimised.model().nodes().len() == 2 && optimised.model().node(1).op_is::<Random>());
    assert_eq!(
        run(&known, 1, &inputs),
        turn(&mut known.clone().into_runnable().unwrap().spawn_seeded(1).unwrap(), &inputs)
    );
    let fixed = known.into_decluttered().unwrap();
    let fixed = fixed.set_symbols(&[(fixed.symbols.sym("N"), 2.into())].into()).unwrap();
    assert_eq!(fixed.output_fact(0).unwrap(), &f64::fact([2, 3]));

    for model in both_forms(like("NonZero")) {
        assert!(plan(&model).model().nodes().iter().any(|node| node.op_is::<RandomLike>()));
        assert_eq!(run(&model, 1, &inputs)[0].shape(), [2, 6]);
    }
}

#[test]
fn a_model_in_f16_keeps_its_noise_and_never_gives_high() {
    let uniform = |output| node("RandomUniform", &[], &[output]).ints("shape", &[1 << 17]);
    let nodes = [
        uniform("top"),
        scan(Graph::of(uniform("looped")), "1", "scanned"),
        branch(uniform("a"), uniform("b"), "chosen"),
        node("RandomNormalLike", &["x"], &["normal"]),
    ];
    let model = Graph::new(nodes, &["top", "scanned", "chosen", "normal"])
        .input("x", F32, "2,1")
        .input("c", DatumType::Bool, "")
        .load();
    let singles = run(&model, 1, &[zeros(&[2, 1]), tensor0(true)]);
    let inputs = [Tensor::zero::<f16>(&[2, 1]).unwrap(), tensor0(true)];
    let by_name = get_transform("tract_random_f32_to_f16").unwrap().unwrap();
    for halved in [
        F32ToF16.transform_into(model.clone()).unwrap(),
        through_nnef(&by_name.transform_into(model.into_decluttered().unwrap()).unwrap()),
    ] {
        let halves = run(&halved, 1, &inputs);
        for (half, single) in halves.iter().zip(&singles) {
            assert_eq!(half.datum_type(), DatumType::F16);
            assert_close(&reals(half), &reals(single), 1e-3);
        }
        assert!(halves[..3].iter().flat_map(reals).all(|value| value < 1.0));
    }
}

#[test]
fn f16_reaches_the_weights_that_a_branch_captures() {
    let nodes = [branch(
        node("MatMul", &["x", "w"], &["a"]),
        node("RandomNormalLike", &["x"], &["b"]),
        "y",
    )];
    let model = Graph::new(nodes, &["y"])
        .input("x", F32, "2,5")
        .input("c", DatumType::Bool, "")
        .constant("w", full(&[5, 5], 2.0))
        .load();
    let inputs = [full(&[2, 5], 1.0).cast_to::<f16>().unwrap().into_owned(), tensor0(true)];
    assert_eq!(reals(&run(&F32ToF16.transform_into(model).unwrap(), 1, &inputs)[0]), [10.0; 10]);
}

#[test]
fn two_nodes_on_one_stream_are_refused() {
    let mut model = TypedModel::default();
    let twins = ["a", "b"].map(|name| {
        Random::new(Draw::new("noise", "normal", []).unwrap(), [2])
            .wire(&mut model, name, &[])
            .unwrap()
    });
    model.select_output_outlets(&twins).unwrap();
    assert_refused(streams(&model), &["duplicate", "\"noise\""]);
    assert_refused(model.into_optimized(), &["duplicate", "\"noise\""]);
}

#[test]
fn a_node_gives_the_kernels_values_on_any_number_of_threads() {
    use tract_linalg::multithread::{Executor, multithread_tract_scope};
    use tract_random::kernels::keys::{name_hash, session_key};
    let model = nnef_body("y = tract_random_gamma([0.5, 3.0, 9.0], shape = [70001, 3]);").unwrap();
    let sampler = distributions::gamma(&[0.5, 3.0, 9.0], 1).unwrap();
    let expected =
        Tensor::random(&[70_001, 3], &sampler, F32, session_key(5, name_hash("y"))).unwrap();
    assert_eq!(
        expected,
        sampler.sample::<f32>(session_key(5, name_hash("y")), &[70_001, 3]).unwrap().into_tensor()
    );
    for threads in [1, 3] {
        assert_eq!(
            multithread_tract_scope(Executor::multithread(threads), || run(&model, 5, &[]))[0],
            expected
        );
    }
}

/// Each patch costs tract a search of the whole graph.
#[test]
fn a_loaded_random_node_needs_no_patch() {
    let nodes = [
        node("RandomNormalLike", &["x"], &["first"]),
        node("Add", &["x", "first"], &["sum"]),
        node("RandomNormalLike", &["sum"], &["second"]),
        node("RandomUniform", &[], &["third"]).ints("shape", &[2]),
    ];

    let graph = Graph::new(nodes, &["sum", "second", "third"]).input("x", F32, "N");
    for model in both_forms(graph.load()) {
        let random =
            model.nodes().iter().filter(|node| tract_random::Draw::of(node.op()).is_some());
        let patches = random.map(|node| node.op.declutter(&model, node).unwrap().is_some());
        assert_eq!(Vec::from_iter(patches), [false; 3]);
    }
}
