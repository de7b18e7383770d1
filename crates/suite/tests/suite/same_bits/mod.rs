//! One seed, one result: each kind of kernel and some whole models give the hashes in `hashes.txt`, on every instruction
//! set with a fused multiply-add, and after NNEF. `.ci/portability` runs this for aarch64 too.

mod layers;

use tract_random::internal::RandomRuntime;
use tract_random_kernels::InstructionSet;
use tract_random_kernels::keys::bytes_hash;

use tract_random_suite::*;

use crate::exports::inputs_for;

const MODELS: [&str; 7] = [
    "onnx-models/vae",
    "onnx-models/exports/nsf_source.dynamo",
    "onnx-models/exports/mc_dropout.legacy",
    "bench/models/diffusion_step",
    "bench/models/dropout_bert",
    "bench/models/langevin_loop",
    "bench/models/policy_step",
];

/// The hash of a run's outputs. All NaNs count as one, since processors give them different signs.
fn hash(model: &TypedModel, optimizes: bool, inputs: &[Tensor]) -> u32 {
    let plan = RandomRuntime { optimizes }.prepare(model.clone()).unwrap();
    let outputs = plan.spawn_seeded(7).unwrap().run(values(inputs)).unwrap();
    let all = outputs.iter().flat_map(|output| reals(output));
    let bits = all.map(|value| if value.is_nan() { u64::MAX } else { value.to_bits() });
    (bytes_hash(bits.flat_map(u64::to_le_bytes)) >> 32) as u32
}

/// A case's name, and its hashes with and without optimisation. Constants are folded in the second way.
fn line(name: &str, load: impl Fn() -> TypedModel, inputs: &[Tensor]) -> String {
    let sets = InstructionSet::available();
    let fused = &sets[cfg!(target_arch = "x86_64").into()..];
    let mut lines = fused.iter().map(|set| {
        set.scope(|| {
            let [model, reloaded] = both_forms(load());
            let (fast, plain) = (hash(&model, true, inputs), hash(&model, false, inputs));
            let note =
                if hash(&reloaded, true, inputs) == fast { "" } else { ", but not after NNEF" };
            format!("{name} {fast:08x} {plain:08x}{note}")
        })
    });
    let first = lines.next().expect("this processor has a fused multiply-add");
    lines.for_each(|other| assert_eq!(other, first, "on another instruction set"));
    first
}

fn model_line(path: &str) -> String {
    let load = || onnx_file(&format!("{path}.onnx"));
    let inputs = match read_npz(&project_file(&format!("{path}.npz"))) {
        Ok(arrays) => Vec::from_iter(
            tract_random::input_names(&load()).iter().map(|name| (*arrays[name]).clone()),
        ),
        Err(_) => inputs_for(&load(), 3),
    };
    line(path, load, &inputs)
}

#[test]
fn every_processor_gives_the_stored_hashes() {
    if cfg!(target_arch = "x86_64") && InstructionSet::available().len() == 1 {
        return eprintln!("a processor without a fused multiply-add is outside the promise");
    }
    let of_type = |datum_type| {
        let cases = layers::cases(datum_type).into_iter();
        Vec::from_iter(cases.map(|(name, graph, inputs)| {
            line(&format!("{name} {datum_type:?}"), || graph.load(), &inputs)
        }))
    };
    let lines = std::thread::scope(|scope| {
        let layers =
            [F32, DatumType::F16, DatumType::F64].map(|it| scope.spawn(move || of_type(it)));
        let models = MODELS.map(model_line);
        Vec::from_iter(layers.into_iter().flat_map(|thread| thread.join().unwrap()).chain(models))
    });
    assert_eq!(Vec::from_iter(lines.iter().filter(|line| line.ends_with("NNEF"))), [""; 0]);
    let stored = Vec::from_iter(include_str!("hashes.txt").lines());
    let found = concat!(env!("CARGO_TARGET_TMPDIR"), "/hashes.txt");
    std::fs::write(found, lines.join("\n") + "\n").unwrap();
    let changed = Vec::from_iter(lines.iter().filter(|line| !stored.contains(&line.as_str())));
    assert!(
        lines == stored,
        "these are not stored: {changed:#?}\nIf a kernel was meant to change, {found} is the new hashes.txt"
    );
}
