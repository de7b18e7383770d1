//! When a Scan or a recurrent layer starts from its initial state. onnx-models/faults has the
//! cases in which ONNX Runtime can be the judge.

use tract_random::transforms::set_no_carry;

use tract_random_suite::models::{running_sum, sum_from_zeros};
use tract_random_suite::*;

/// The first element of the result of each run of one session, on ones of these shapes.
fn sums(model: &TypedModel, shapes: &[[usize; 2]]) -> Vec<f64> {
    let mut session = plan(model).spawn().unwrap();
    shapes.iter().map(|shape| reals(&turn(&mut session, &[full(shape, 1.0)])[0])[0]).collect()
}

#[test]
fn a_state_from_shapes_is_carried_until_its_shape_changes() {
    for mut model in both_forms(sum_from_zeros().load()) {
        let shapes = [[2, 4], [3, 4], [0, 4], [1, 4], [2, 5], [2, 5]];
        assert_eq!(sums(&model, &shapes), [2.0, 5.0, 5.0, 6.0, 2.0, 4.0]);
        set_no_carry(&mut model);
        for model in both_forms(model) {
            assert_eq!(sums(&model, &shapes), [2.0, 3.0, 0.0, 1.0, 2.0, 2.0]);
        }
    }
}

#[test]
fn a_state_from_an_input_is_read_in_every_run_also_without_a_step() {
    let graph = running_sum([]).input("start", F32, "N");
    let through_tract =
        tract_onnx::onnx().with_tract_random().model_for_proto_model(&graph.at_opset(18));
    let [loaded, reloaded] = both_forms(graph.load());
    for model in [loaded, reloaded, through_tract.unwrap().into_typed().unwrap()] {
        let mut session = plan(&model).spawn().unwrap();
        for (steps, width, start) in [(0, 2, 10.0), (2, 2, 20.0), (0, 2, 30.0), (1, 3, 40.0)] {
            let outputs = turn(&mut session, &[full(&[steps, width], 1.0), full(&[width], start)]);
            assert_eq!(outputs[0], full(&[width], start + steps as f32));
        }
    }
}

#[test]
fn a_gru_without_a_state_streams_until_the_batch_changes() {
    let gru = node("GRU", &["x", "w", "r"], &["", "y"]).int("hidden_size", 2);
    let graph = Graph::of(gru).input("x", F32, "T,N,2");
    let graph = graph.constant("w", full(&[1, 6, 2], 0.3)).constant("r", full(&[1, 6, 2], 0.2));
    for model in both_forms(graph.load()) {
        let fresh = |steps, batch| reals(&run(&model, 1, &[full(&[steps, batch, 2], 1.0)])[0]);
        let mut session = plan(&model).spawn().unwrap();
        for (batch, steps_so_far) in [(1, 2), (1, 4), (3, 2)] {
            let outputs = turn(&mut session, &[full(&[2, batch, 2], 1.0)]);
            assert_close(&reals(&outputs[0]), &fresh(steps_so_far, batch), 1e-6);
        }
    }
}
