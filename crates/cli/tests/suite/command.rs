//! The `tract-random` command.

use std::fs;
use std::process::{Command, Stdio};

use crate::folder::{BINARY, Folder};
use tract_random_suite::*;

const INPUT: &str = "--input-from-npz plain.npz";

#[test]
fn the_printed_seed_repeats_a_run() {
    let folder = Folder::new();
    let printed =
        folder.expect("run m.onnx --allow-random-input --set N=2", 0, &["y: f32 [2, 3]", "mean"]);
    let (first_line, summary) = printed.split_once('\n').unwrap();
    let again = format!(
        "run m.onnx --allow-random-input --set N=2 --threads 2 --seed {}",
        first_line.strip_prefix("seed: ").unwrap()
    );
    assert_eq!(folder.expect(&again, 0, &[]), summary);
}

#[test]
fn the_environment_holds_it_to_an_instruction_set() {
    let folder = Folder::new();
    let run_on = |set: &str| {
        let mut command = Command::new(BINARY);
        command
            .args(format!("run m.onnx {INPUT} --seed 1").split(' '))
            .current_dir(folder.0.path());
        command.env("TRACT_RANDOM_INSTRUCTIONS", set).output().unwrap()
    };
    let (widest, narrowest, unknown) = (run_on(""), run_on("baseline"), run_on("avx3"));
    assert!(widest.status.success() && narrowest == widest);
    let message = String::from_utf8(unknown.stderr).unwrap();
    assert!(
        !unknown.status.success()
            && message.contains("\"avx3\", but this processor has only baseline"),
        "{message}"
    );
}

#[test]
fn every_form_of_nnef_keeps_the_noise_and_the_generator() {
    let folder = Folder::new();
    let expected = folder.run(&format!("m.onnx {INPUT} --seed 1 --turns 2 --generator xoshiro"));
    assert!(expected.keys().eq(["turn_0/y", "turn_1/y"]));
    for out in ["m.nnef.tar", "m.nnef.tgz", "folder", "folder"] {
        folder.expect(&format!("convert m.onnx {out} --generator xoshiro"), 0, &[]);
        assert_eq!(folder.run(&format!("{out} {INPUT} --seed 1 --turns 2")), expected);
        folder.expect(&format!("inspect {out}"), 0, &["\"y\"", "normal", "[N, 3]", "xoshiro"]);
    }
    let graph = fs::read_to_string(folder.path("folder/graph.nnef")).unwrap();
    fs::write(folder.path("folder/graph.nnef"), format!("\u{feff}{}", graph.replace('\n', "\r\n")))
        .unwrap();
    assert_eq!(folder.run(&format!("folder {INPUT} --seed 1 --turns 2")), expected);
    folder.expect("convert m.onnx stock.nnef.tar --stock", 0, &["session seeds"]);
}

#[test]
fn a_step_is_that_turn_of_a_seeded_session() {
    let folder = Folder::new();
    let turns = folder.run(&format!("m.onnx {INPUT} --seed 6 --turns 4"));
    assert_eq!(
        folder.run(&format!("m.onnx {INPUT} --seed 6 --step 2 --turns 2"))["turn_1/y"],
        turns["turn_3/y"]
    );
    let rows = folder.run("m.onnx --allow-random-input --set N=2 --row-seeds 6,6 --step 3,1");
    assert_eq!(rows["y"], [&turns["turn_3/y"][..3], &turns["turn_1/y"][..3]].concat());
    folder.expect(&format!("run m.onnx {INPUT} --step 1"), 1, &["needs a seed"]);
    folder.expect(
        &format!("run m.onnx {INPUT} --seed 1 --step 4294967295 --turns 2"),
        1,
        &["2^32"],
    );
}

#[test]
fn a_run_can_be_profiled() {
    let folder = Folder::new();
    folder.expect(
        &format!("run m.onnx {INPUT} --turns 2 --profile --save-profile trace.json"),
        0,
        &["share", "2  RandomLike"],
    );
    let trace = fs::read_to_string(folder.path("trace.json")).unwrap();
    assert_eq!(trace.matches("_kernel_time").count(), trace.matches("op_name").count());
    assert_eq!(trace.matches("model_run").count(), 2);
}

#[test]
fn state_rows_and_noise_have_flags() {
    let folder = Folder::new();
    let unbroken = folder.run(&format!("m.onnx {INPUT} --seed 6 --turns 3 --save-noise noise.npz"));
    folder.run(&format!("m.onnx {INPUT} --seed 6 --turns 2 --save-state state.json"));
    assert_eq!(
        folder.run(&format!("m.onnx {INPUT} --load-state state.json"))["y"],
        unbroken["turn_2/y"]
    );
    assert_eq!(
        folder.run(&format!("m.onnx {INPUT} --seed 7 --turns 3 --noise-from-npz noise.npz")),
        unbroken
    );
    folder.expect(
        &format!("run m.onnx {INPUT} --turns 4 --noise-from-npz noise.npz"),
        1,
        &["\"y\"", "missing", "turn_2/y"],
    );
    assert_eq!(
        folder.run(&format!("m.onnx {INPUT} --row-seeds 5,6"))["y"][3..],
        unbroken["turn_0/y"][..3]
    );
    folder.expect(&format!("run m.onnx {INPUT} --row-seeds 5,6,7"), 1, &["3 row seeds", "2 rows"]);
}

#[test]
fn nothing_is_dropped_or_made_up_in_silence() {
    let folder = Folder::new();
    folder.expect(
        "run m.onnx --input-from-npz misnamed.npz --allow-random-input --set N=2",
        0,
        &["warning", "arr_0"],
    );
    folder.expect(
        &format!("run m.onnx {INPUT} --seed-input=per-row --allow-random-input"),
        1,
        &["\"seed\"", "not made up"],
    );
    folder.expect(
        &format!("run m.onnx {INPUT} --save-state f --save-noise f"),
        1,
        &["both write f"],
    );
    let nodes = [
        node("RandomNormal", &[], &["shared"]).ints("shape", &[3]),
        node("Add", &["x", "shared"], &["y"]),
    ];
    Graph::new(nodes, &["y"]).input("x", F32, "N,3").write(&folder.path("shared.onnx"));
    folder.expect(
        "run shared.onnx --allow-random-input --set N=3 --row-seeds 1,2,3",
        1,
        &["\"shared\"", "batch axis"],
    );
}

#[test]
fn inspect_warns_of_shared_seeds() {
    let folder = Folder::new();
    let twins = ["a", "b"]
        .map(|name| node("RandomUniform", &[], &[name]).ints("shape", &[2]).float("seed", 0.0));
    Graph::new(twins, &["a", "b"]).write(&folder.path("twins.onnx"));
    folder.expect(
        "inspect twins.onnx",
        0,
        &["uniform(low = 0.0, high = 1.0)", "warning", "[\"a\", \"b\"] share the seed 0.0"],
    );
    assert!(!folder.expect("run twins.onnx", 0, &[]).contains("seed"));
}

#[test]
fn arrays_work_as_numpy_saves_them() {
    let folder = Folder::new();
    let echo = |datum_type| {
        Graph::of(node("Cast", &["x"], &["y"]).int("to", 1)).input("x", datum_type, "N,3")
    };
    for (model, datum_type) in [("real.onnx", F32), ("whole.onnx", DatumType::U8)] {
        echo(datum_type).write(&folder.path(model));
        for file in ["plain", "compressed", "fortran", "big_endian", "f64", "i64"] {
            assert_eq!(
                folder.run(&format!("{model} --input-from-npz {file}.npz"))["y"],
                [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
                "{file}"
            );
        }
        folder.expect(
            &format!("run {model} --input-from-npz large.npz"),
            1,
            &["\"x\"", "16777217"],
        );
    }
    folder.expect("run whole.onnx --input-from-npz fraction.npz", 1, &["\"x\"", "0.5"]);
    folder.expect(
        "run m.onnx --input-from-npz misnamed.npz",
        1,
        &["\"x\"", "misnamed.npz", "[\"arr_0\"]"],
    );
}

#[test]
fn broken_files_and_wrong_usage_are_named() {
    let folder = Folder::new();
    folder.expect("convert m.onnx m.nnef.tgz", 0, &[]);
    folder.run(&format!("m.onnx {INPUT} --save-state state.json"));
    let cases = [
        ("m.onnx", "", "ONNX"),
        ("m.nnef.tgz", "", "NNEF"),
        ("plain.npz", "m.onnx --input-from-npz", ".npz"),
        ("state.json", "m.onnx --load-state", "state"),
    ];
    for (file, before, read_as) in cases {
        let (bytes, bad) = (fs::read(folder.path(file)).unwrap(), format!("bad-{file}"));
        for contents in [&bytes[..bytes.len() / 2], b"", b"not a model at all"] {
            fs::write(folder.path(&bad), contents).unwrap();
            folder.expect(&format!("run {before} {bad}"), 1, &[&bad, read_as]);
        }
    }
    folder.expect("run absent.onnx", 1, &["absent.onnx"]);
    folder.expect("run m.onnx", 1, &["\"x\"", "--input-from-npz"]);
    folder.expect("run m.onnx --allow-random-input", 1, &["--set N="]);
    folder.expect("run m.onnx --set M=1", 1, &["\"M\"", "\"N\""]);
    folder.expect(&format!("run m.onnx {INPUT} --set N=3"), 1, &["\"x\"", "[2, 3]"]);
    folder.expect(
        &format!("run m.onnx {INPUT} --max-tensor-bytes 23"),
        1,
        &["\"y\"", "24 bytes", "limit"],
    );
    for line in [
        "run",
        "run m.onnx --seed -1",
        "run m.onnx --turns 0",
        "run m.onnx --seed 1 --row-seeds 1",
        "sample nonsense --shape 1",
        "sample normal",
    ] {
        folder.expect(line, 2, &[]);
    }
}

#[test]
fn a_failure_leaves_old_files_as_they_were() {
    let folder = Folder::new();
    fs::create_dir(folder.path("notes")).unwrap();
    ["old.npz", "old.npy", "notes/todo.txt"]
        .iter()
        .for_each(|name| fs::write(folder.path(name), "old").unwrap());
    let listing = || fs::read_dir(folder.0.path()).unwrap().count();
    let before = listing();
    folder.expect(
        &format!("run m.onnx {INPUT} --save-outputs-npz old.npz --save-state absent/state.json"),
        1,
        &["absent/state.json"],
    );
    folder.expect("sample poisson rate=1e5 --shape 9 --dtype i16 --output old.npy", 1, &["i16"]);
    folder.expect("convert m.onnx notes", 1, &["todo.txt"]);
    assert!(
        ["old.npz", "old.npy", "notes/todo.txt"]
            .iter()
            .all(|name| fs::read(folder.path(name)).unwrap() == b"old")
    );
    assert_eq!(listing(), before);
}

#[test]
fn sample_prints_or_saves_the_kernels_values() {
    let folder = Folder::new();
    let help = folder.expect("sample --help", 0, &["gamma alpha scale=1.0"]);
    assert!(
        tract_random::kernels::Distribution::all()
            .iter()
            .all(|distribution| help.contains(distribution.name()))
    );
    folder.expect("sample binomial n=4 p=1 --shape 7,2", 0, &["seed: ", "mean 4, std 0", "# 14"]);
    folder.expect("sample gamma alpha=alpha.npy --shape 50000,3 --seed 3 --threads 2 --dtype f64 --output y.npy", 0, &[]);
    let saved: Vec<f64> =
        npyz::NpyFile::new(&*fs::read(folder.path("y.npy")).unwrap()).unwrap().into_vec().unwrap();
    assert!(
        tract_random::distributions::gamma(&[0.5, 1.0, 8.0], 1)
            .unwrap()
            .sample::<f64>(3, &[50_000, 3])
            .unwrap()
            .iter()
            .eq(&saved)
    );
    folder.expect("sample normal std=nan --shape 1", 1, &["std", "NaN"]);
    folder.expect("sample normal std=1,5 --shape 1", 1, &["std=1,5", "neither"]);
    folder.expect("sample normal --shape 2,-1", 1, &["negative"]);
    folder.expect("sample normal --shape 4294967296,4294967296", 1, &["overflows"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(BINARY)
        .args(["sample", "normal", "--shape", "9"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn under_a_memory_cap_large_tensors_are_errors() {
    let folder = Folder::new();
    for (elements, cause) in [(3i64 << 28, "out of memory"), (1 << 31, "limit")] {
        Graph::of(node("RandomNormal", &[], &["y"]).ints("shape", &[elements]))
            .write(&folder.path("large.onnx"));
        for arguments in ["run large.onnx".into(), format!("sample normal --shape {elements}")] {
            let script = format!("ulimit -v 2097152; exec \"$0\" {arguments}");
            let output = Command::new("sh")
                .args(["-c", &script, BINARY])
                .current_dir(folder.0.path())
                .output()
                .unwrap();
            assert!(
                output.status.code() == Some(1)
                    && String::from_utf8_lossy(&output.stderr).contains(cause),
                "{output:?}"
            );
        }
    }
}

#[test]
fn the_checksum_is_that_of_the_noise() {
    let folder = Folder::new();
    let line = "m.onnx --set N=2 --allow-random-input --seed 7";
    let bytes = folder.run(line)["y"].iter().flat_map(|y| y.to_le_bytes()).collect::<Vec<_>>();
    let checksum = tract_random::kernels::keys::bytes_hash(bytes.into_iter());
    folder.expect(
        &format!("run {line} --checksum"),
        0,
        &[&format!("noise checksum: {checksum:016x}\n")],
    );
}

#[test]
fn an_input_of_one_element_is_given_as_a_number() {
    let folder = Folder::new();
    proto::walk("1").write(&folder.path("walk.onnx"));
    assert_eq!(folder.run("walk.onnx --input steps=0 --input x=-2.5")["end"], [-2.5]);
    folder.expect("run walk.onnx --input steps=0.5 --input x=1", 1, &["\"steps\"", "0.5"]);
    folder.expect("run walk.onnx --input step=1", 1, &["\"step\"", "\"steps\""]);
    folder.expect("run walk.onnx --input x=1 --input x=2", 1, &["twice"]);
    folder.expect("run m.onnx --input x=1", 1, &["\"x\"", "shape"]);
}
