//! Loop, and all that a seed does inside one.

use tract_nnef::tract_core::ops::submodel::SubmodelOp;
use tract_random::Noise;
use tract_random::transforms::{F32ToF16, SeedInput};

use tract_random_suite::models::{WIDTH, inputs, steps};
use tract_random_suite::proto::{looping, noise_like, walk};
use tract_random_suite::*;

fn walks() -> [TypedModel; 2] {
    both_forms(walk("N,200").load())
}

#[test]
fn each_iteration_draws_afresh() {
    let [model, reloaded] = walks();
    let outputs = run(&model, 1, &inputs(16, 10));
    assert!(is_normal(&reals(&outputs[0]), 0.0, 4.0) && is_normal(&reals(&outputs[1]), 0.0, 1.0));
    assert_eq!(run(&reloaded, 1, &inputs(16, 10)), outputs);
    assert_ne!(run(&model, 2, &inputs(16, 10)), outputs);
}

#[test]
fn a_longer_loop_begins_with_a_shorter_one_and_a_later_run_goes_on() {
    for model in walks() {
        let mut session = plan(&model).spawn_seeded(1).unwrap();
        let whole = steps(&mut session, 5);
        session.reseed(1).unwrap();
        assert_eq!([2, 0, 3].map(|count| steps(&mut session, count)).concat(), whole);
    }
}

#[test]
fn no_iteration_gives_the_initial_value_and_no_rows() {
    for model in walks() {
        for count in [0, -3] {
            let outputs = run(&model, 1, &[tensor0(count as i64), full(&[2, WIDTH], 7.0)]);
            assert_eq!(
                (&outputs[0], outputs[1].shape()),
                (&full(&[2, WIDTH], 7.0), &[0, 2, WIDTH][..])
            );
        }
    }
}

#[test]
fn saved_state_and_clones_go_on_where_the_loop_ended() {
    let [model, reloaded] = walks();
    let (mut session, mut resumed) =
        (plan(&model).spawn().unwrap(), plan(&reloaded).spawn().unwrap());
    steps(&mut session, 3);
    resumed.load_state(&session.save_state().unwrap()).unwrap();
    let mut clone = session.clone();
    let next = steps(&mut session, 4);
    assert!(steps(&mut clone, 4) == next && next.starts_with(&steps(&mut resumed, 2)));
}

#[test]
fn a_row_gets_the_noise_that_it_gets_alone() {
    for model in walks() {
        let alone = [5, 6].map(|seed| reals(&run(&model, seed, &inputs(3, 1))[0])).concat();
        let mut session = plan(&model).spawn().unwrap();
        session.reseed_rows(&[5, 6]).unwrap();
        assert_eq!(reals(&turn(&mut session, &inputs(3, 2))[0]), alone);

        let mut by_input = model.clone().into_decluttered().unwrap();
        by_input.transform(&SeedInput::per_row()).unwrap();
        let given = [&inputs(3, 2)[..], &[tensor1(&[5i64, 6])]].concat();
        assert_eq!(reals(&turn(&mut plan(&by_input).spawn().unwrap(), &given)[0]), alone);
    }
}

#[test]
fn a_seed_input_starts_each_run_anew() {
    let [model, _] = walks();
    let mut seeded = model.clone().into_decluttered().unwrap();
    seeded.transform(&SeedInput::default()).unwrap();
    for seeded in both_forms(seeded) {
        let mut session = plan(&seeded).spawn().unwrap();
        for (seed, count) in [(3, 2), (3, 4), (4, 0), (4, 1)] {
            let given = [&inputs(count, 1)[..], &[tensor0(seed as i64)]].concat();
            assert_eq!(turn(&mut session, &given), run(&model, seed, &inputs(count, 1)));
        }
    }
}

#[test]
fn half_precision_keeps_the_noise() {
    for model in walks() {
        let mut halved = model.clone().into_decluttered().unwrap();
        halved.transform(&F32ToF16).unwrap();
        let [count, x] = inputs(3, 1);
        let outputs = run(&halved, 1, &[count, x.cast_to::<f16>().unwrap().into_owned()]);
        for (half, single) in outputs.iter().zip(run(&model, 1, &inputs(3, 1))) {
            assert_eq!(half.datum_type(), DatumType::F16);
            assert_close(&reals(half), &reals(&single), 5e-3);
        }
    }
}

#[test]
fn noise_is_captured_and_injected_by_evaluation() {
    let [model, reloaded] = walks();
    for (count, keys) in [(3, &["row#0", "row#1", "row#2"][..]), (1, &["row#0"]), (0, &[])] {
        let mut session = plan(&model).spawn_seeded(1).unwrap();
        session.capture_noise().unwrap();
        let outputs = turn(&mut session, &inputs(count, 1));
        let arrays = session.take_noise().unwrap().into_arrays(&model).unwrap();
        assert!(arrays.iter().map(|(key, _)| key).eq(keys));

        let mut other = plan(&reloaded).spawn_seeded(2).unwrap();
        other.inject_noise(Noise::from_arrays(&reloaded, arrays).unwrap()).unwrap();
        assert_eq!(turn(&mut other, &inputs(count, 1)), outputs);
        assert_refused(other.run(values(&inputs(1, 1))), &["\"row\"", "missing"]);
    }
}

#[test]
fn a_hundred_thousand_iterations_are_stacked() {
    let nodes = [
        node("Cast", &["iteration"], &["row"]).int("to", 1),
        node("Neg", &["position"], &["next"]),
    ];
    let outputs = run(&looping(nodes, "").load(), 1, &[tensor0(100_000i64), tensor0(1f32)]);
    assert!(
        outputs[0] == tensor0(1f32)
            && reals(&outputs[1]).into_iter().eq((0..100_000).map(f64::from))
    );
}

#[test]
fn a_scan_output_that_changes_its_shape_is_refused() {
    let nodes = [
        node("Concat", &["position", "position"], &["next"]).int("axis", 0),
        node("Neg", &["position"], &["row"]),
    ];
    let outputs = try_run(looping(nodes, "N").try_load(), &[tensor0(2i64), zeros(&[1])]);
    assert_refused(outputs, &["iteration 1", "changes its shape"]);
}

#[test]
fn a_loop_that_cannot_end_is_refused() {
    let mut graph = walk("N");
    graph.0.node[0].input[0].clear();
    assert_refused(graph.try_load(), &["Loop", "no trip count"]);
}

#[test]
fn a_body_that_no_seed_reaches_is_an_error() {
    let mut model = TypedModel::default();
    let x = model.add_source("x", f32::fact([2])).unwrap();
    let submodel = SubmodelOp::new(Box::new(noise_like("2").load()), "inner").unwrap();
    model.outputs = model.wire_node("boxed", submodel, &[x]).unwrap().to_vec();
    assert_refused(plan(&model).spawn_seeded(1), &["boxed", "no seed reaches"]);
}
