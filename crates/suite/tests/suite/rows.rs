//! A seed per row, and the seed as an input.

use tract_nnef::tract_core::batchify::batchify;
use tract_nnef::tract_core::lanes::LanedRunnable;
use tract_nnef::tract_core::runtime::Runnable;
use tract_random::transforms::{SeedInput, set_time_axis};
use tract_random::{RandomTensor, distributions};

use tract_random_suite::proto::noise_like;
use tract_random_suite::*;

const SEEDS: [u64; 3] = [5, u64::MAX, 5];

fn positive(shape: &[usize]) -> Tensor {
    Tensor::random(shape, &distributions::uniform(0.1, 0.9).unwrap(), F32, 1).unwrap()
}

/// One node of each unit and kind of parameter, on an input of shape `[N, T, 5]`.
fn draws(shape: &str) -> TypedModel {
    let nodes = [
        node("RandomNormalLike", &["x"], &["a"]),
        node("Bernoulli", &["x"], &["b"]),
        node("Gamma", &["x", "scales"], &["c"]).custom(),
        node("Dirichlet", &["x"], &["d"]).custom(),
        node("Categorical", &["x"], &["e"]).custom().int("samples", 3),
        node("Categorical", &["x"], &["f"]).custom().int("samples", 2).int("replacement", 0),
        node("Categorical", &["x"], &["g"]).custom(),
    ];
    Graph::new(nodes, &["a", "b", "c", "d", "e", "f", "g"])
        .input("x", F32, shape)
        .constant("scales", positive(&[5]))
        .load()
}

fn with_seed_input(mut model: TypedModel, input: SeedInput) -> TypedModel {
    model.transform(&input).unwrap();
    model
}

fn rows(tensors: &[Tensor], row: usize) -> Vec<Tensor> {
    tensors.iter().map(|tensor| tensor.slice(0, row, row + 1).unwrap()).collect()
}

#[test]
fn a_row_gets_the_noise_that_it_gets_alone() {
    let shuffle = Graph::of(node("Shuffle", &["x"], &["y"]).custom().int("axis", 1))
        .input("x", F32, "N,T,5")
        .load();
    let inputs = [positive(&[3, 7, 5])];
    for model in [draws("N,T,5"), shuffle].into_iter().flat_map(both_forms) {
        let mut session = plan(&model).spawn().unwrap();
        session.reseed_rows(&SEEDS).unwrap();
        let turns = [turn(&mut session, &inputs), turn(&mut session, &inputs)];
        for (row, seed) in SEEDS.into_iter().enumerate() {
            let mut alone = plan(&model).spawn_seeded(seed).unwrap();
            turns.iter().for_each(|batch| {
                assert_eq!(rows(batch, row), turn(&mut alone, &rows(&inputs, row)))
            });
        }
    }
}

#[test]
fn with_a_time_axis_padding_and_length_do_not_matter() {
    let (mut by_frame, mut channels_first) = (draws("N,T,5"), noise_like("N,7,T").load());
    set_time_axis(&mut by_frame, None, 1).unwrap();
    set_time_axis(&mut channels_first, Some("y"), -1).unwrap();
    for (model, axis) in [(by_frame, 1), (channels_first, 2)] {
        for model in both_forms(model) {
            let shorten = |tensors: Vec<Tensor>| {
                tensors.iter().map(|tensor| tensor.slice(axis, 0, 3).unwrap()).collect::<Vec<_>>()
            };
            let (inputs, mut session) = ([positive(&[3, 7, 5])], plan(&model).spawn().unwrap());
            session.reseed_rows(&SEEDS).unwrap();
            let padded = turn(&mut session, &inputs);
            assert_eq!(
                shorten(rows(&padded, 1)),
                run(&model, SEEDS[1], &shorten(rows(&inputs, 1)))
            );
            assert_eq!(shorten(run(&model, 1, &inputs)), run(&model, 1, &shorten(inputs.to_vec())));
        }
    }
    let mut model = draws("N,T,5");
    assert_refused(set_time_axis(&mut model, Some("z"), 1), &["\"z\"", "\"a\""]);
    assert_refused(set_time_axis(&mut model, Some("a"), 3), &["\"a\"", "time axis 3"]);
    set_time_axis(&mut model, Some("d"), 2).unwrap();
    assert_refused(try_run(Ok(model), &[positive(&[1, 2, 5])]), &["\"d\"", "last axis"]);
}

#[test]
fn rows_need_a_batch_axis_and_a_seed_each() {
    let mut session = plan(&noise_like("N,2").load()).spawn().unwrap();
    session.reseed_rows(&SEEDS).unwrap();
    assert_refused(session.run(values(&[zeros(&[4, 2])])), &["\"y\"", "3 row seeds", "4 rows"]);
    // Its three rows are not the batch's, however many that has.
    let nodes = [
        node("RandomNormal", &[], &["shared"]).ints("shape", &[3, 2]),
        node("Add", &["x", "shared"], &["y"]),
    ];
    let mut model = Graph::new(nodes, &["y"]).input("x", F32, "N,3,2").load();
    assert_refused(
        plan(&model).spawn().unwrap().reseed_rows(&SEEDS),
        &["\"shared\"", "batch axis"],
    );
    assert_refused(model.transform(&SeedInput::per_row()), &["\"shared\"", "batch axis"]);
}

#[test]
fn a_seed_input_takes_the_place_of_reseed() {
    let (model, x) = (draws("N,T,5"), positive(&[3, 7, 5]));
    for seeded in both_forms(with_seed_input(model.clone(), SeedInput::default())) {
        assert_eq!(tract_random::input_names(&seeded), ["x", "seed"]);
        let mut session = plan(&seeded).spawn().unwrap();
        for seed in [9, 9, -1i64] {
            assert_eq!(
                turn(&mut session, &[x.clone(), tensor0(seed)]),
                run(&model, seed as u64, std::slice::from_ref(&x))
            );
        }
        assert_refused(session.reseed(1), &["model input"]);
    }
    let mut by_session = plan(&model).spawn().unwrap();
    by_session.reseed_rows(&SEEDS).unwrap();
    let expected = turn(&mut by_session, std::slice::from_ref(&x));
    for seeded in both_forms(with_seed_input(model, SeedInput::per_row())) {
        assert_eq!(
            turn(
                &mut plan(&seeded).spawn().unwrap(),
                &[x.clone(), tensor1(&SEEDS.map(u64::cast_signed))]
            ),
            expected
        );
    }
}

#[test]
fn batchify_gives_each_seat_its_seed_or_refuses() {
    let added = |draw: proto::Node| {
        Graph::new([draw, node("Add", &["x", "n"], &["y"])], &["y"])
            .input("x", F32, "4")
            .load()
            .into_decluttered()
            .unwrap()
    };
    let draws = [
        node("RandomNormal", &[], &["n"]).ints("shape", &[4]),
        node("RandomNormalLike", &["x"], &["n"]),
        node("Gamma", &["x"], &["n"]).custom(),
    ];
    for model in draws.map(added) {
        let batched = |model: &TypedModel, shared: &[String]| {
            batchify(model, &model.symbols.sym("B"), shared)
        };
        assert_refused(batched(&model, &[]), &["Random"]);
        let seeded =
            with_seed_input(model.clone(), SeedInput::default()).into_decluttered().unwrap();
        assert_refused(batched(&seeded, &["seed".into()]), &["Random"]);
        for batch in both_forms(batched(&through_nnef(&seeded), &[]).unwrap()) {
            let x = positive(&[3, 4]);
            let y = turn(
                &mut plan(&batch).spawn().unwrap(),
                &[x.clone(), tensor1(&SEEDS.map(u64::cast_signed))],
            );
            for (row, seed) in SEEDS.into_iter().enumerate() {
                let alone = run(
                    &model,
                    seed,
                    &[x.slice(0, row, row + 1).unwrap().into_shape(&[4]).unwrap()],
                );
                assert_eq!(reals(&rows(&y, row)[0]), reals(&alone[0]));
            }
        }
    }
}

#[test]
fn lanes_are_unseeded_or_seeded_through_the_input() {
    let model = noise_like("N,6").load();
    let lanes = |model: &TypedModel| LanedRunnable::wrap(Arc::new(plan(model)), 4).unwrap();
    let unseeded = lanes(&model);
    let (mut first, mut second) = (unseeded.spawn().unwrap(), unseeded.spawn().unwrap());
    assert_ne!(
        first.run(values(&[zeros(&[1, 6])])).unwrap(),
        second.run(values(&[zeros(&[1, 6])])).unwrap()
    );
    assert_refused(first.reseed(1), &["lane", "SeedInput"]);

    let (seeded, model) = (&lanes(&with_seed_input(model.clone(), SeedInput::per_row())), &model);
    std::thread::scope(|scope| {
        for seed in 0..4i64 {
            scope.spawn(move || {
                let (mut lane, alone) =
                    (seeded.spawn().unwrap(), run(model, seed as u64, &[zeros(&[1, 6])]));
                (0..20).for_each(|_| {
                    assert_eq!(
                        lane.run(values(&[zeros(&[1, 6]), tensor1(&[seed])])).unwrap(),
                        values(&alone)
                    )
                });
            });
        }
    });
}
