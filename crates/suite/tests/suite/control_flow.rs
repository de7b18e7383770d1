//! Random nodes in If and Scan, nested either way.

use tract_random::streams;
use tract_random::transforms::SeedInput;

use tract_random_suite::proto::{Node, branch, scan};
use tract_random_suite::*;

const WIDTH: usize = 500;

fn shaped(op: &str, output: &str) -> Node {
    node(op, &[], &[output]).ints("shape", &[WIDTH as i64])
}

/// Models with the inputs `x` and `c`, which give normal noise if `c` holds, from bodies that hold
/// nothing else.
fn models() -> Vec<(&'static str, TypedModel)> {
    let choice = |output| branch(shaped("RandomNormal", "n"), shaped("RandomUniform", "n"), output);
    let looped = |op, output| scan(Graph::of(shaped(op, "n")), "500", output);
    let inner = node("Scan", &["x"], &["rows"])
        .int("num_scan_inputs", 1)
        .graph("body", Graph::of(shaped("RandomNormal", "n")).input("inner_step", F32, "500"));
    let nodes = [
        ("Scan", looped("RandomNormal", "y")),
        ("Like in Scan", scan(Graph::of(node("RandomNormalLike", &["step"], &["n"])), "500", "y")),
        ("If", choice("y")),
        (
            "Like in If",
            branch(node("RandomNormalLike", &["x"], &["n"]), node("Neg", &["x"], &["m"]), "y"),
        ),
        ("If in Scan", scan(Graph::of(choice("chosen")), "500", "y")),
        ("Scan in If", branch(looped("RandomNormal", "a"), looped("RandomUniform", "b"), "y")),
        ("If in If", branch(choice("a"), choice("b"), "y")),
        ("Scan in Scan", scan(Graph::of(inner), "500", "y")),
    ];
    nodes
        .into_iter()
        .map(|(name, node)| {
            (
                name,
                Graph::of(node)
                    .input("x", F32, "T,500")
                    .input("c", DatumType::Bool, "")
                    .try_load()
                    .expect(name),
            )
        })
        .collect()
}

fn inputs(condition: bool) -> [Tensor; 2] {
    [zeros(&[4, WIDTH]), tensor0(condition)]
}

#[test]
fn every_evaluation_draws_afresh_and_follows_the_seed_after_nnef_too() {
    for (name, model) in models() {
        let history = |model: &TypedModel, seed| {
            let mut session = plan(model).spawn_seeded(seed).unwrap();
            [true, false, true].map(|condition| reals(&turn(&mut session, &inputs(condition))[0]))
        };
        let [first, _, third] = &history(&model, 1);
        let rows: Vec<_> = first.chunks(WIDTH).chain(third.chunks(WIDTH)).collect();
        assert!(
            (1..rows.len()).all(|row| !rows[..row].contains(&rows[row])),
            "{name} repeats a draw"
        );
        assert!(is_normal(&rows.concat(), 0.0, 1.0), "{name}");
        assert_eq!(history(&through_nnef(&model), 1), history(&model, 1), "{name}");
        assert_ne!(&history(&model, 2)[0], first, "{name}");
    }
}

#[test]
fn saved_state_and_clones_reach_into_bodies() {
    for (name, model) in models() {
        let (mut session, mut resumed) =
            (plan(&model).spawn().unwrap(), plan(&through_nnef(&model)).spawn().unwrap());
        turn(&mut session, &inputs(true));
        resumed.load_state(&session.save_state().unwrap()).unwrap();
        let mut clone = session.clone();
        for inputs in [inputs(false), inputs(true)] {
            let expected = turn(&mut session, &inputs);
            assert!(
                turn(&mut resumed, &inputs) == expected && turn(&mut clone, &inputs) == expected,
                "{name}"
            );
        }
    }
}

#[test]
fn a_seed_input_reaches_into_bodies() {
    for (name, model) in models() {
        let mut seeded = model.clone().into_decluttered().unwrap();
        seeded.transform(&SeedInput::default()).unwrap();
        for seeded in both_forms(seeded) {
            let mut session = plan(&seeded).spawn().unwrap();
            for seed in [3, 3, -1i64] {
                let given = [&inputs(true)[..], &[tensor0(seed)]].concat();
                assert_eq!(
                    turn(&mut session, &given),
                    run(&model, seed as u64, &inputs(true)),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn branches_that_share_a_name_have_their_own_streams() {
    let (_, model) = models().remove(6);
    assert!(
        streams(&model)
            .unwrap()
            .iter()
            .map(|info| info.draw.stream())
            .eq(["n", "n~2", "n~3", "n~4"])
    );
}

#[test]
fn a_constant_condition_or_branch_freezes_nothing() {
    let constant_condition =
        Graph::of(branch(shaped("RandomNormal", "a"), shaped("RandomUniform", "b"), "y"))
            .constant("c", tensor0(false));
    for model in both_forms(constant_condition.load()) {
        let mut session = plan(&model).spawn().unwrap();
        let (first, second) = (turn(&mut session, &[]), turn(&mut session, &[]));
        assert!(first != second && reals(&first[0]).iter().all(|value| (0.0..1.0).contains(value)));
    }
    let nodes = [
        branch(node("Identity", &["k"], &["a"]), shaped("RandomNormal", "b"), "chosen"),
        node("Neg", &["chosen"], &["y"]),
    ];
    for model in both_forms(
        Graph::new(nodes, &["y"])
            .constant("k", full(&[WIDTH], 7.0))
            .input("c", DatumType::Bool, "")
            .load(),
    ) {
        assert_eq!(run(&model, 1, &[tensor0(true)])[0], full(&[WIDTH], -7.0));
        assert!(is_normal(&reals(&run(&model, 1, &[tensor0(false)])[0]), 0.0, 1.0));
    }
}

#[test]
fn a_random_walk_ignores_its_scan_input() {
    let body = Graph::new(
        [
            node("RandomNormalLike", &["position"], &["n"]),
            node("Add", &["position", "n"], &["next"]),
        ],
        &["next"],
    );
    let walk = node("Scan", &["start", "x"], &["y"])
        .int("num_scan_inputs", 1)
        .graph("body", body.input("position", F32, "2000").input("step", F32, ""));
    for model in both_forms(Graph::of(walk).input("start", F32, "2000").input("x", F32, "T").load())
    {
        assert!(is_normal(&reals(&run(&model, 1, &[zeros(&[2000]), zeros(&[9])])[0]), 0.0, 3.0));
    }
}
