//! Capture and injection.

use tract_random::Noise;

use tract_random_suite::proto::{noise_like, scan};
use tract_random_suite::*;

#[test]
fn captured_noise_repeats_a_run_under_another_seed() {
    let nodes = [
        node("RandomNormalLike", &["x"], &["n"]),
        node("Add", &["x", "n"], &["y"]),
        scan(Graph::of(node("RandomUniformLike", &["step"], &["u"])), "3", "z"),
    ];
    let [model, reloaded] =
        both_forms(Graph::new(nodes, &["y", "z"]).input("x", F32, "T,3").load());
    for (frames, keys) in [(2, &["n", "u#0", "u#1"][..]), (1, &["n", "u#0"])] {
        let (inputs, mut session) = ([zeros(&[frames, 3])], plan(&model).spawn_seeded(1).unwrap());
        session.capture_noise().unwrap();
        let outputs = turn(&mut session, &inputs);
        let arrays = session.take_noise().unwrap().into_arrays(&model).unwrap();
        assert!(arrays.iter().map(|(key, _)| key).eq(keys) && *arrays[0].1 == outputs[0]);
        assert_eq!(session.take_noise().unwrap(), Noise::default());

        let mut other = plan(&reloaded).spawn_seeded(2).unwrap();
        other.inject_noise(Noise::from_arrays(&reloaded, arrays).unwrap()).unwrap();
        assert_eq!(turn(&mut other, &inputs), outputs);
        assert_eq!(other.stop_injecting().unwrap(), Noise::default());
        assert_ne!(turn(&mut other, &inputs), outputs);
    }
}

#[test]
fn injected_names_shapes_and_types_are_checked() {
    let model = noise_like("N").load();
    let run_with = |key: &str, tensor: Tensor| {
        let mut session = plan(&model).spawn()?;
        session.inject_noise(Noise::from_arrays(&model, [(key.into(), Arc::new(tensor))])?)?;
        session.run(values(&[zeros(&[2])]))
    };
    assert_eq!(*run_with("y", full(&[2], 7.0)).unwrap()[0], full(&[2], 7.0));
    assert_refused(run_with("z", zeros(&[2])), &["[\"z\"]", "[\"y\"]"]);
    assert_refused(run_with("y#1", zeros(&[2])), &["y#0"]);
    assert_refused(run_with("y", zeros(&[3])), &["\"y\"", "[3]", "[2]"]);
    assert_refused(run_with("y", tensor1(&[0i32, 0])), &["\"y\"", "I32", "F32"]);

    let mut session = plan(&model).spawn_seeded(1).unwrap();
    session.inject_noise(Noise::default().partial()).unwrap();
    assert_eq!(turn(&mut session, &[zeros(&[2])]), run(&model, 1, &[zeros(&[2])]));
    session.inject_noise(Noise::default()).unwrap();
    assert_refused(session.run(values(&[zeros(&[2])])), &["\"y\"", "missing"]);
}

#[test]
fn a_scan_of_one_step_numbers_its_noise_too() {
    let body = Graph::of(node("RandomNormalLike", &["step"], &["row"]));
    let graph = Graph::of(proto::scan(body, "3", "y")).input("x", F32, "1,3");
    for model in both_forms(graph.load()) {
        let plan = plan(&model);
        let mut session = plan.spawn_seeded(1).unwrap();
        session.capture_noise().unwrap();
        let outputs = turn(&mut session, &[zeros(&[1, 3])]);
        let arrays = session.take_noise().unwrap().into_arrays(plan.model()).unwrap();
        let [(key, array)] = &arrays[..] else { panic!("{arrays:?}") };
        assert_eq!(key, "row#0");
        for key in ["row", "row#0"] {
            let noise = Noise::from_arrays(plan.model(), [(key.into(), array.clone())]).unwrap();
            session.inject_noise(noise).unwrap();
            assert_eq!(turn(&mut session, &[zeros(&[1, 3])]), outputs);
        }
    }
}

#[test]
fn the_judges_reject_wrong_laws() {
    let sample = |call: &str| {
        reals(
            &run(
                &nnef_body(&format!("y = tract_random_{call}, shape = [10000]);")).unwrap(),
                1,
                &[],
            )[0],
        )
    };
    assert!(
        is_normal(&sample("normal(0, 1"), 0.0, 1.0)
            && !is_normal(&sample("normal(0.1, 1"), 0.0, 1.0)
    );
    assert!(
        !is_normal(&sample("uniform(-1.73, 1.73"), 0.0, 1.0)
            && !is_uniform(&sample("uniform(0, 0.95"), 0.0, 1.0)
    );
    assert!(
        has_share(&sample("bernoulli(0.3"), 1.0, 0.3)
            && !has_share(&sample("bernoulli(0.34"), 1.0, 0.3)
    );
}
