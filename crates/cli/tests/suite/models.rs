//! What the command's flags do to a model's noise and state.

use tract_random_suite::models::*;
use tract_random_suite::proto::*;
use tract_random_suite::*;

use crate::folder::Folder;

#[test]
fn onnxruntimes_bernoulli_is_a_uniform_above_p() {
    let as_theirs = |model| imitating(model, Imitation::OnnxRuntime).unwrap();
    let uniform = run(&as_theirs(Graph::of(shaped_uniform("y")).load()), 5, &[]).remove(0);
    let expected: Vec<_> = reals(&uniform).into_iter().map(|u| f64::from(u > 0.25)).collect();
    let graph = Graph::of(node("Bernoulli", &["x"], &["y"])).input("x", F32, "N");
    for model in both_forms(graph.load()) {
        assert_eq!(reals(&run(&as_theirs(model), 5, &[full(&[50], 0.25)])[0]), expected);
    }
    let constant = Graph::of(node("Bernoulli", &["p"], &["y"])).constant("p", tensor0(0.25f32));
    assert_eq!(reals(&run(&as_theirs(constant.load()), 5, &[])[0]), expected[..1]);

    let body = Graph::of(node("Bernoulli", &["step"], &["coin"]));
    let scanned = Graph::of(proto::scan(body, "3", "y")).input("x", F32, "1,3").load();
    let inlined = as_theirs(scanned).into_optimized().unwrap();
    assert!(tract_random::streams(&inlined).unwrap()[0].repeats);

    let folder = Folder::new();
    graph.write(&folder.path("coin.onnx"));
    folder.expect("inspect coin.onnx", 0, &["ONNX Runtime disagree", "--generator onnxruntime"]);
    let line = "run coin.onnx --allow-random-input --set N=2";
    assert!(folder.error(line).contains("ONNX Runtime disagree"));
    assert_eq!(folder.error(&format!("{line} --generator onnxruntime")), "");
}

#[test]
fn scan_outputs_obey_the_limit_on_bytes() {
    let folder = Folder::new();
    let mut graph = walk("N,3").constant("steps", tensor0(1_000_000_000i64));
    graph.0.input.remove(0);
    graph.write(&folder.path("walk.onnx"));
    let line = "run walk.onnx --input-from-npz plain.npz --max-tensor-bytes 2400";
    folder.expect(line, 1, &["\"end\"", "iteration 100", "limit of 2400 bytes"]);
}

#[test]
fn dropout_that_is_spelled_out_gives_its_input() {
    let folder = Folder::new();
    in_training(Graph::of(dropout("x", &["y"])).input("x", F32, "N,3"))
        .write(&folder.path("d.onnx"));
    folder.expect("convert d.onnx stock.nnef.tar --stock", 0, &[]);
    folder.expect("convert stock.nnef.tar quiet.nnef.tar --no-noise", 0, &[]);
    let run = |model: &str| folder.run(&format!("{model} --input-from-npz plain.npz"));
    let input = run("d.onnx --no-noise");
    assert_eq!(
        [run("stock.nnef.tar --no-noise"), run("quiet.nnef.tar")],
        [input.clone(), input.clone()]
    );
    assert_ne!(run("stock.nnef.tar --seed 1"), input);
}

#[test]
fn the_commands_run_without_noise_counts_as_no_draw() {
    let (folder, model) = (Folder::new(), "m.onnx --set N=1 --allow-random-input");
    let quiet = folder.run(&format!("{model} --no-noise --seed 7 --save-state s.json"));
    assert_eq!(quiet["y"], [0.0; 3]);
    assert_eq!(
        folder.run(&format!("{model} --load-state s.json")),
        folder.run(&format!("{model} --seed 7"))
    );
    folder.expect("convert m.onnx quiet.nnef.tar --no-noise", 0, &[]);
    folder.expect("inspect quiet.nnef.tar", 0, &["0 random nodes"]);
    assert_eq!(folder.run("quiet.nnef.tar --set N=1 --allow-random-input --seed 3"), quiet);
}

#[test]
fn the_command_carries_state_only_if_told_to() {
    let folder = Folder::new();
    sum_from_zeros().write(&folder.path("sum.onnx"));
    folder.expect("convert sum.onnx sum.nnef.tar", 0, &[]);
    folder.expect("convert sum.onnx carrying.nnef.tar --carry-state", 0, &[]);
    let carries = |model: &str| {
        let outputs = folder.run(&format!("{model} --input-from-npz plain.npz --turns 2"));
        outputs["turn_0/y"] != outputs["turn_1/y"]
    };
    for model in ["sum.onnx", "sum.nnef.tar", "carrying.nnef.tar"] {
        assert!(!carries(model) && carries(&format!("{model} --carry-state")), "{model}");
    }
}
