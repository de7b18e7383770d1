//! Half precision rounds values and keeps their law.

use tract_nnef::tract_core::transform::ModelTransform;
use tract_random::Noise;
use tract_random::transforms::F32ToF16;

use tract_random_suite::*;

fn halved(graph: &Graph) -> [TypedModel; 2] {
    both_forms(F32ToF16.transform_into(graph.load().into_decluttered().unwrap()).unwrap())
}

fn half(tensor: &Tensor) -> Tensor {
    tensor.cast_to::<f16>().unwrap().into_owned()
}

#[test]
fn a_constant_probability_keeps_its_digits() {
    let nodes = [
        node("Shape", &["x"], &["shape"]),
        node("Expand", &["p", "shape"], &["all"]),
        node("Bernoulli", &["all"], &["y"]),
    ];
    let graph = Graph::new(nodes, &["y"]).input("x", F32, "N").constant("p", tensor0(0.9998f32));
    let x = zeros(&[300_000]);
    let single = run(&graph.load(), 1, std::slice::from_ref(&x)).remove(0);
    assert!(has_share(&reals(&single), 0.0, 0.0002));
    for model in halved(&graph) {
        assert_eq!(run(&model, 1, &[half(&x)])[0], half(&single));
    }
}

/// `index` is uniform below 5000, `rare` is true once in 10,000, and `u` is the draw itself.
fn decisions() -> Graph {
    let nodes = [
        node("RandomUniformLike", &["x"], &["u"]),
        node("Mul", &["u", "count"], &["scaled"]),
        node("Floor", &["scaled"], &["whole"]),
        node("Cast", &["whole"], &["index"]).int("to", 7),
        node("Greater", &["u", "threshold"], &["rare"]),
    ];
    Graph::new(nodes, &["index", "rare", "u"])
        .input("x", F32, "N")
        .constant("count", tensor0(5000f32))
        .constant("threshold", tensor0(0.9999f32))
}

#[test]
fn a_draw_that_decides_something_stays_in_f32() {
    let x = zeros(&[100_000]);
    let single = run(&decisions().load(), 1, std::slice::from_ref(&x));
    for model in halved(&decisions()) {
        let outputs = run(&model, 1, &[half(&x)]);
        assert_eq!(outputs[..2], single[..2]);
        assert_eq!(tract_random::output_names(&model), ["index", "rare", "u"]);
        assert_eq!(outputs[2].datum_type(), DatumType::F16);
        assert!(is_uniform(&reals(&outputs[2]), 0.0, 1.0));
    }
}

#[test]
fn it_does_so_in_a_body_too() {
    let nodes = [
        node("RandomUniformLike", &["position"], &["u"]),
        node("Mul", &["u", "count"], &["scaled"]),
        node("Cast", &["scaled"], &["row"]).int("to", 7),
        node("Neg", &["position"], &["next"]),
    ];
    let graph = proto::looping(nodes, "N").constant("count", tensor0(5000f32));
    let (steps, x) = (tensor0(3i64), zeros(&[100]));
    let single = run(&graph.load(), 1, &[steps.clone(), x.clone()]);
    for model in halved(&graph) {
        assert_eq!(run(&model, 1, &[steps.clone(), half(&x)])[1], single[1]);
    }
}

#[test]
fn noise_that_was_captured_as_f16_is_still_injected() {
    let [model, _] = halved(&decisions());
    let (mut session, mut noise) = (plan(&model).spawn().unwrap(), Noise::default());
    noise.push("u", half(&full(&[1], 0.5)));
    session.inject_noise(noise).unwrap();
    assert_eq!(turn(&mut session, &[half(&zeros(&[1]))])[0], tensor1(&[2500i64]));
}

#[test]
fn a_gru_runs() {
    let gru =
        node("GRU", &["x", "w", "r"], &["y"]).int("hidden_size", 2).int("linear_before_reset", 1);
    let weights = |factor: f32| {
        tensor1(&Vec::from_iter((0..12u8).map(|k| f32::from(k) * factor)))
            .into_shape(&[1, 6, 2])
            .unwrap()
    };
    let graph = Graph::of(gru)
        .input("x", F32, "4,1,2")
        .constant("w", weights(0.1))
        .constant("r", weights(-0.05));
    let (model, x) = (graph.load(), full(&[4, 1, 2], 0.5));

    let halved = F32ToF16.transform_into(model.clone()).unwrap();
    assert_close(&reals(&run(&halved, 1, &[half(&x)])[0]), &reals(&run(&model, 1, &[x])[0]), 1e-2);
}
