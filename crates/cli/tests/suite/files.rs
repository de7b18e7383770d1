//! The command loses no file, and reads files as users have them.

use std::fs;
use std::io::Write;

use crate::folder::Folder;
use tract_random_suite::*;

const RUN: &str = "run m.onnx --input-from-npz plain.npz";

fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_folder_loses_its_old_model_and_nothing_else() {
    let folder = Folder::new();
    let weighted = Graph::of(node("Add", &["x", "w"], &["y"])).input("x", F32, "99");
    weighted
        .constant("w", tensor1(&Vec::from_iter((0..99u8).map(f32::from))))
        .write(&folder.path("w.onnx"));
    folder.expect("convert w.onnx out", 0, &[]);
    assert_eq!(names_in(&folder, "out").len(), 2);
    for own in ["recording.dat", "backup.nnef"] {
        fs::write(folder.path("out").join(own), "mine").unwrap();
        folder.expect("convert m.onnx out", 1, &[own]);
        assert_eq!(names_in(&folder, "out").len(), 3);
        fs::remove_file(folder.path("out").join(own)).unwrap();
    }
    folder.expect("convert m.onnx out", 0, &[]);
    assert_eq!(names_in(&folder, "out"), ["graph.nnef"]);
}

#[cfg(unix)]
#[test]
fn modes_and_links_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    fs::create_dir(folder.path("private")).unwrap();
    fs::set_permissions(folder.path("private"), fs::Permissions::from_mode(0o700)).unwrap();
    for (link, target) in [("current", "private"), ("next", "absent"), ("o.npz", "later.npz")] {
        symlink(target, folder.path(link)).unwrap();
    }
    for line in ["convert m.onnx current", "convert m.onnx current/", "convert m.onnx next"] {
        folder.expect(line, 0, &[]);
    }
    folder.expect(&format!("{RUN} --save-outputs-npz o.npz --save-noise later.npz"), 1, &["both"]);
    folder.expect(&format!("{RUN} --save-outputs-npz o.npz"), 0, &[]);
    assert!(["current", "next", "o.npz"].iter().all(|link| folder.path(link).is_symlink()));
    let written = ["private/graph.nnef", "absent/graph.nnef", "later.npz"];
    assert!(written.iter().all(|file| folder.path(file).is_file()));
    assert_eq!(folder.path("private").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn one_file_under_two_spellings_is_refused() {
    let folder = Folder::new();
    fs::create_dir(folder.path("sub")).unwrap();
    let flags = "--save-outputs-npz o.npz --save-noise sub/../o.npz";
    folder.expect(&format!("{RUN} {flags}"), 1, &["both write", "o.npz"]);
    assert!(!folder.path("o.npz").exists());
}

#[test]
fn a_name_never_promises_another_format() {
    let folder = Folder::new();
    let writers = [
        ("convert m.onnx", &["m.nnef.tar.zst", "m.CSV", "m.csv.gz", "copy.onnx"][..]),
        ("sample normal --shape 3 --output", &["y.csv", "y.npz"]),
        (&format!("{RUN} --save-outputs-npz"), &["y.npy", "m.onnx"]),
        (&format!("{RUN} --save-noise"), &["y.wav"]),
        (&format!("{RUN} --save-state"), &["y.yaml"]),
    ];
    for (index, (command, refused)) in writers.iter().enumerate() {
        for name in *refused {
            folder.expect(&format!("{command} {name}"), 1, &[name, "promises"]);
        }
        folder.expect(&format!("{command} plain{index}"), 0, &[]);
        folder.expect(&format!("{command} take{index}.v2"), 0, &[]);
    }
}

#[test]
fn what_converts_also_runs() {
    let folder = Folder::new();
    let flags = "--generator torch --seed 1";
    folder.expect("convert m.onnx half.nnef.tar --generator torch --f32-to-f16", 0, &[]);
    folder.expect(&format!("{RUN} {flags} --save-outputs-npz single.npz"), 0, &[]);
    let half = "run half.nnef.tar --input-from-npz plain.npz --seed 1";
    folder.expect(&format!("{half} --assert-output-bundle single.npz"), 0, &["y: f16"]);

    let rows = node("Permutation", &[], &["y"]).custom().ints("shape", &[2, 3]);
    Graph::of(rows).write(&folder.path("rows.onnx"));
    folder.expect("convert rows.onnx rows --time-axis 1", 1, &["\"y\"", "time axis"]);
    folder.expect("convert rows.onnx rows --time-axis 0", 0, &[]);
}

#[test]
fn a_model_is_known_by_its_content() {
    let folder = Folder::new();
    let noise = |model: &str| folder.run(&format!("{model} --input-from-npz plain.npz --seed 1"));
    for out in ["nnef", "m.tar", "m.tgz"] {
        folder.expect(&format!("convert m.onnx {out}"), 0, &[]);
    }
    for (from, to) in [
        ("m.onnx", "model.pb"),
        ("m.onnx", "m.nnef.tar"),
        ("m.tar", "tar.onnx"),
        ("m.tgz", "download"),
    ] {
        fs::copy(folder.path(from), folder.path(to)).unwrap();
        assert_eq!(noise(to), noise("m.onnx"), "{to}");
    }
    assert_eq!(noise("nnef/graph.nnef"), noise("m.onnx"));
    fs::copy(folder.path("nnef/graph.nnef"), folder.path("lone.nnef")).unwrap();
    folder.expect("run lone.nnef", 1, &["must be called graph.nnef"]);
}

/// Adds an entry to `plain.npz` that claims a header of `len` bytes.
fn add_array(folder: &Folder, key: &str, len: usize, header: &str) {
    let file = fs::File::options().read(true).write(true).open(folder.path("plain.npz"));
    let mut archive = zip::ZipWriter::new_append(file.unwrap()).unwrap();
    archive.start_file(format!("{key}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
    let entry = [b"\x93NUMPY\x02\x00", &(len as u32).to_le_bytes()[..], header.as_bytes()];
    archive.write_all(&entry.concat()).unwrap();
    archive.finish().unwrap();
}

#[test]
fn an_array_is_judged_only_if_an_input_needs_it() {
    let header = |descr: &str, shape: &str| {
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}\n")
    };
    let cases = [
        (header("<U8", "(0,)"), None, "not a real number"),
        (header("<f4", &("[".repeat(60) + &"]".repeat(60))), None, "brackets"),
        (header("<f4", "(1000000000000, 3)"), None, "truncated"),
        ("{".into(), Some(u32::MAX as usize), "limit of 10000"),
    ];
    for (header, len, cause) in cases {
        let (folder, len) = (Folder::new(), len.unwrap_or(header.len()));
        add_array(&folder, "notes", len, &header);
        folder.expect(RUN, 0, &["\"notes\"", "ignored"]);
        add_array(&folder, "turn_0/x", len, &header);
        folder.expect(RUN, 1, &["turn_0/x", cause]);
    }
}

#[test]
fn a_seed_out_of_range_is_told_the_range() {
    let folder = Folder::new();
    for line in [
        "run m.onnx --seed -1",
        "run m.onnx --row-seeds -1,2",
        "sample normal --shape 1 --seed 18446744073709551616",
    ] {
        folder.expect(line, 2, &["from 0 to 18446744073709551615"]);
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_write_leaves_no_temporary_file() {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    let folder = Folder::new();
    fs::create_dir(folder.path("out")).unwrap();
    let mut command = Command::new(crate::folder::BINARY);
    command.args("sample bernoulli --dtype bool --shape 200000000 --output y.npy".split(' '));
    let mut child = command.current_dir(folder.path("out")).spawn().unwrap();
    while names_in(&folder, "out").is_empty() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert_eq!(names_in(&folder, "out"), [""; 0]);
}

#[cfg(unix)]
#[test]
fn nothing_that_is_read_is_overwritten() {
    let folder = Folder::new();
    folder.expect(
        &format!("{RUN} --save-noise n.npz --save-outputs-npz o.npz --save-state s"),
        0,
        &[],
    );
    folder.expect("sample normal --shape 3 --output a.npy", 0, &[]);
    fs::copy(folder.path("m.onnx"), folder.path("model")).unwrap();
    let run = "run model --input-from-npz plain.npz --noise-from-npz n.npz --assert-output-bundle o.npz --load-state s";
    for source in ["model", "plain.npz", "n.npz", "o.npz", "s"] {
        let before = fs::read(folder.path(source)).unwrap();
        std::os::unix::fs::symlink(source, folder.path("soft")).unwrap();
        fs::hard_link(folder.path(source), folder.path("hard")).unwrap();
        let flags = ["--save-outputs-npz", "--save-noise", "--save-state"];
        for flag in &flags[..flags.len() - usize::from(source == "s")] {
            for target in [source, "soft", "hard"] {
                folder.expect(&format!("{run} {flag} {target}"), 1, &[source, "which is read"]);
            }
        }
        assert_eq!(fs::read(folder.path(source)).unwrap(), before);
        ["soft", "hard"].iter().for_each(|link| fs::remove_file(folder.path(link)).unwrap());
    }
    folder.expect(&format!("{run} --save-state s"), 0, &[]);
    folder.expect("sample normal mean=a.npy --shape 3 --output ./a.npy", 1, &["which is read"]);
}

#[test]
fn an_exact_comparison_sees_every_digit() {
    let folder = Folder::new();
    Graph::of(node("Neg", &["x"], &["y"]))
        .input("x", DatumType::F64, "")
        .write(&folder.path("d.onnx"));
    folder.expect("run d.onnx --input x=1 --save-outputs-npz o.npz", 0, &[]);
    for (x, level, status) in
        [("1", "exact", 0), ("1.000000001", "exact", 1), ("1.000000001", "close", 0)]
    {
        folder.expect(
            &format!("run d.onnx --input x={x} --assert-output-bundle o.npz --approx {level}"),
            status,
            &[],
        );
    }
}
