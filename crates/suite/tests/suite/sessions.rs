//! Seeds and saved state.

use tract_nnef::tract_core::runtime::Runnable;
use tract_random::internal::shared_seeds;
use tract_random::transforms::set_generator;
use tract_random::{Generator, SavedState, streams};

use tract_random_suite::proto::noise_like;
use tract_random_suite::*;

fn uniforms(seeds: &[Option<f32>]) -> TypedModel {
    let names = &["a", "b", "c"][..seeds.len()];
    let nodes = names.iter().zip(seeds).map(|(name, seed)| {
        seed.iter().fold(node("RandomUniform", &[], &[name]).ints("shape", &[8]), |node, &seed| {
            node.float("seed", seed)
        })
    });
    Graph::new(nodes, names).load()
}

#[test]
fn a_nodes_own_seed_repeats_in_a_new_session_only() {
    for model in both_forms(uniforms(&[Some(1.0)])) {
        let plan = plan(&model);
        let mut session = plan.spawn().unwrap();
        let (first, second) = (turn(&mut session, &[]), turn(&mut session, &[]));
        assert_ne!(first, second);
        assert_eq!(turn(&mut plan.spawn().unwrap(), &[]), first);
        session.reseed_from_entropy().unwrap();
        assert_eq!(turn(&mut session, &[]), first);
        assert_eq!(
            first[0],
            tract_random::distributions::uniform(0, 1)
                .unwrap()
                .sample::<f32>(1, &[8])
                .unwrap()
                .into_tensor()
        );
    }
}

#[test]
fn equal_seeds_draw_alike_until_a_session_seed_wins() {
    for model in both_forms(uniforms(&[Some(0.0), Some(-0.0), Some(0.5)])) {
        let own = turn(&mut plan(&model).spawn().unwrap(), &[]);
        assert!(own[0] == own[1] && own[0] != own[2]);
        let seeded = run(&model, 0, &[]);
        assert!(seeded[0] != seeded[1] && seeded[0] != own[0]);
        assert_eq!(seeded, run(&uniforms(&[None; 3]), 0, &[]));
        let groups = shared_seeds(&streams(&model).unwrap());
        assert!(groups.len() == 1 && groups[0].iter().map(|draw| draw.stream()).eq(["a", "b"]));
    }
}

#[test]
fn unseeded_sessions_differ_and_reseeding_repeats() {
    let plan = plan(&uniforms(&[None, None]));
    let (mut session, mut other) = (plan.spawn().unwrap(), plan.spawn().unwrap());
    assert_ne!(turn(&mut session, &[]), turn(&mut other, &[]));
    let drawn = other.reseed_from_entropy().unwrap();
    assert_eq!(turn(&mut other, &[]), turn(&mut plan.spawn_seeded(drawn).unwrap(), &[]));
    let mut seen = Vec::new();
    for seed in [7, 0, 1 << 32, u64::MAX] {
        let [first, again] =
            [(); 2].map(|()| session.reseed(seed).map(|()| turn(&mut session, &[])).unwrap());
        assert!(first == again && !seen.contains(&first));
        let runnable: &dyn Runnable = &plan;
        assert_eq!(runnable.spawn_seeded(seed).unwrap().run(tvec![]).unwrap(), values(&first));
        seen.push(first);
    }
}

#[test]
fn sessions_on_many_threads_get_the_values_that_they_get_alone() {
    let plan = plan(&onnx_file("onnx-models/exports/branch_noise.dynamo.onnx"));
    let history = |seed: u64| {
        let mut session = plan.spawn_seeded(seed).unwrap();
        (0..20)
            .map(|step| turn(&mut session, &[zeros(&[50, 4]), tensor0(step as f32 % 3.0 - 0.5)]))
            .collect::<Vec<_>>()
    };
    let alone: Vec<_> = (0..32).map(history).collect();
    let together: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8)
            .map(|thread| {
                scope.spawn(move || (4 * thread..4 * thread + 4).map(history).collect::<Vec<_>>())
            })
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(together == alone && alone[0] != alone[1]);
}

#[test]
fn a_clone_continues_as_the_original_would() {
    for turns_before in [0, 2] {
        let mut session = plan(&uniforms(&[None, Some(3.0)])).spawn().unwrap();
        (0..turns_before).for_each(|_| drop(turn(&mut session, &[])));
        let mut clone = session.clone();
        let continued = [turn(&mut clone, &[]), turn(&mut clone, &[])];
        assert_eq!([turn(&mut session, &[]), turn(&mut session, &[])], continued);
    }
}

#[test]
fn saved_state_moves_from_onnx_to_nnef() {
    let [model, reloaded] = both_forms(onnx_file("onnx-models/exports/nsf_source.legacy.onnx"));
    let inputs = [full(&[2, 5, 1], 100.0)];
    let starts: [fn(&mut TypedSimpleState) -> TractResult<()>; 3] =
        [|_| Ok(()), |session| session.reseed(u64::MAX), |session| session.reseed_rows(&[4, 5])];
    for start in starts {
        let (mut session, mut resumed) =
            (plan(&model).spawn().unwrap(), plan(&reloaded).spawn().unwrap());
        start(&mut session).unwrap();
        (0..2).for_each(|_| drop(turn(&mut session, &inputs)));
        let state = SavedState::from_json(&session.save_state().unwrap().to_json()).unwrap();
        assert_eq!(state.to_json().matches("\"draws\": 2").count(), 2);
        resumed.load_state(&state).unwrap();
        assert_eq!(turn(&mut resumed, &inputs), turn(&mut session, &inputs));
    }
}

/// A file of format version 1, which every later release must read.
const VERSION_1: &str = r#"{
  "format": "tract-random-state",
  "version": 1,
  "streams": {
    "y": {
      "distribution": "normal",
      "generator": "philox",
      "key": "00000000000000ff",
      "draws": 3
    }
  }
}
"#;

#[test]
fn the_state_file_keeps_its_format() {
    let mut session = plan(&noise_like("2").load()).spawn().unwrap();
    session.load_state(&SavedState::from_json(VERSION_1).unwrap()).unwrap();
    assert_eq!(session.save_state().unwrap().to_json(), VERSION_1);
    let expected = tract_random::distributions::normal(0, 1)
        .unwrap()
        .sample::<f32>(tract_random::kernels::Stream::new(255).with_draw(3), &[2]);
    assert_eq!(turn(&mut session, &[zeros(&[2])])[0], expected.unwrap().into_tensor());
    assert_refused(
        SavedState::from_json(&VERSION_1.replace("\"version\": 1", "\"version\": 2")),
        &["version 2"],
    );
}

#[test]
fn a_small_node_that_draws_ahead_gives_each_draw_its_own_values() {
    let (normal, plan) =
        (tract_random::distributions::normal(0, 1).unwrap(), plan(&noise_like("N").load()));
    let mut session = plan.spawn().unwrap();
    // The state goes back, on to another key, and across the end of a draw number's low half and of all numbers.
    for (key, first) in
        [(0xff, 3), (0xff, 150), (0xfe, 350), (0xff, (1 << 32) - 30), (0xff, u64::MAX - 30)]
    {
        let state = VERSION_1
            .replace("\"draws\": 3", &format!("\"draws\": {first}"))
            .replace("0ff", &format!("0{key:x}"));
        session.load_state(&SavedState::from_json(&state).unwrap()).unwrap();
        for count in 0..200 {
            let len = if count < 100 { 16 } else { [13, 16, 1, 64, 65, 3, 0][count / 8 % 7] };
            let stream =
                tract_random::kernels::Stream::new(key).with_draw(first.wrapping_add(count as u64));
            let expected = normal.sample::<f32>(stream, &[len]).unwrap().into_tensor();
            assert_eq!(
                turn(&mut session, &[zeros(&[len])])[0],
                expected,
                "draw {count} from {first}"
            );
        }
    }
}

#[test]
fn foreign_state_is_refused_and_changes_nothing() {
    let state = SavedState::from_json(VERSION_1).unwrap();
    let model = uniforms(&[None]);
    let mut session = plan(&model).spawn_seeded(1).unwrap();
    assert_refused(session.load_state(&state), &["another model", "[\"y\"]", "[\"a\"]"]);
    assert_refused(
        session.load_state(&SavedState::from_json(&VERSION_1.replace("\"y\"", "\"a\"")).unwrap()),
        &["\"a\"", "normal"],
    );
    assert_eq!(turn(&mut session, &[]), run(&model, 1, &[]));

    let mut faster = noise_like("2").load();
    set_generator(&mut faster, Generator::Xoshiro).unwrap();
    assert_refused(plan(&faster).spawn().unwrap().load_state(&state), &["philox", "xoshiro"]);
    assert_eq!(run(&through_nnef(&faster), 1, &[zeros(&[2])]), run(&faster, 1, &[zeros(&[2])]));
    assert_ne!(run(&noise_like("2").load(), 1, &[zeros(&[2])]), run(&faster, 1, &[zeros(&[2])]));
}

#[test]
fn a_model_loaded_without_the_extension_refuses_a_seed() {
    let proto = Graph::of(node("RandomNormal", &[], &["y"]).ints("shape", &[2])).at_opset(17);
    let model = tract_onnx::onnx().model_for_proto_model(&proto).unwrap().into_typed().unwrap();
    assert_refused(plan(&model).spawn_seeded(1), &["with_tract_random"]);
}

#[test]
fn a_draw_that_fails_leaves_its_stream_where_it_was() {
    // The count overflows its type in about half of the draws.
    let model = nnef_body("y = tract_random_poisson(256.0, shape = [], datum_type = \"u8\");");
    let plan = plan(&model.unwrap());
    let attempts = |seed: u64, captures: bool| {
        let mut session = plan.spawn_seeded(seed).unwrap();
        if captures {
            session.capture_noise().unwrap();
        }
        Vec::from_iter((0..20).map(|_| session.run(tvec![]).ok()))
    };
    for seed in 0..8 {
        let plain = attempts(seed, false);
        assert_eq!(plain, attempts(seed, true));
        let failed = plain.iter().position(Option::is_none).unwrap();
        assert!(plain[failed..].iter().all(Option::is_none));
    }
}

#[test]
fn equal_seeds_are_not_shared_across_generators_or_under_a_seed_input() {
    let groups = |generator: &str, has_seed_input: bool| {
        let draw = |more| format!("tract_random_normal(shape = [2], seed = 1{more})");
        let (first, second) = (draw(String::new()), draw(format!(", generator = \"{generator}\"")));
        let mut model = nnef_body(&format!("a = {first}; b = {second}; y = a + b;")).unwrap();
        if has_seed_input {
            model.transform(&tract_random::transforms::SeedInput::default()).unwrap();
        }
        shared_seeds(&streams(&model).unwrap()).len()
    };
    assert_eq!(
        [groups("philox", false), groups("xoshiro", false), groups("philox", true)],
        [1, 0, 0]
    );
}
