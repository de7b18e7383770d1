//! Runs the command as a user would.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tract_random_suite::proto::noise_like;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tract-random");

/// A folder to run the command in, with `m.onnx`: normal noise `y` like the input `x` of `[N, 3]`.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        noise_like("N,3").write(&folder.0.path().join("m.onnx"));
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/arrays"))
            .unwrap()
            .map(Result::unwrap)
        {
            fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn output(&self, line: &str) -> Output {
        let mut command = Command::new(BINARY);
        command.args(line.split_whitespace()).current_dir(self.0.path()).output().unwrap()
    }

    /// What a command prints to stderr.
    pub fn error(&self, line: &str) -> String {
        String::from_utf8(self.output(line).stderr).unwrap()
    }

    /// Asserts the exit status, and that the output holds `words`. Returns stdout.
    #[track_caller]
    pub fn expect(&self, line: &str, status: i32, words: &[&str]) -> String {
        let output = self.output(line);
        let (stdout, stderr) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}: {stderr}");
        assert!(
            words.iter().all(|word| stdout.contains(word) || stderr.contains(word)),
            "{words:?} in {stdout}{stderr}"
        );
        stdout
    }

    /// The `f32` outputs of `run`.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> BTreeMap<String, Vec<f32>> {
        self.expect(&format!("run {arguments} --save-outputs-npz out.npz"), 0, &[]);
        let mut archive =
            zip::ZipArchive::new(fs::File::open(self.path("out.npz")).unwrap()).unwrap();
        let array = |index| {
            let entry = archive.by_index(index).unwrap();
            (
                String::from_utf8_lossy(entry.name_raw()).replace(".npy", ""),
                npyz::NpyFile::new(entry).unwrap().into_vec().unwrap(),
            )
        };
        (0..zip::ZipArchive::new(fs::File::open(self.path("out.npz")).unwrap()).unwrap().len())
            .map(array)
            .collect()
    }
}
