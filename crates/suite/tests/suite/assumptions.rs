//! What we assume about tract, and no compiler checks. docs/contributing.md says what to do when one of
//! these fails.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tract_nnef::tract_core::optim::Optimizer;
use tract_random::kernels::keys::bytes_hash;
use tract_random_engine::ops::Assume;
use tract_random_suite::proto::{Graph, node};
use tract_random_suite::*;

/// The `src` folder of a package that we depend on.
fn source_of(package: &str) -> PathBuf {
    static METADATA: LazyLock<serde_json::Value> = LazyLock::new(|| {
        let arguments =
            ["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"];
        serde_json::from_slice(
            &Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout,
        )
        .unwrap()
    });
    let found = METADATA["packages"].as_array().unwrap().iter().find(|own| own["name"] == package);
    Path::new(found.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src")
}

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then_some(path)),
    }
}

#[test]
fn the_files_that_we_stand_in_for_have_not_changed() {
    let known = [
        ("tract-core", "plan.rs", 0xadfcd890d2424ab7),
        ("tract-core", "ops/scan/optimized.rs", 0x2b9ef7703c487435),
        ("tract-core", "optim/prop_const.rs", 0x066c699362724539),
        ("tract-core", "optim/push_split_down.rs", 0x9117336e6c6d98db),
        ("tract-nnef", "deser.rs", 0x9bdc07f6a690aa24),
        ("tract-nnef", "ser.rs", 0xa1a101975974c419),
        ("tract-onnx", "model.rs", 0x684a8c07f2d4c68d),
    ];
    let hash = |package, file| {
        bytes_hash(std::fs::read(source_of(package).join(file)).unwrap().into_iter())
    };
    assert_eq!(known.map(|(package, file, _)| (package, file, hash(package, file))), known);
}

#[test]
fn no_op_with_a_state_is_new() {
    let mut found = Vec::new();
    for package in
        ["tract-core", "tract-extra", "tract-onnx-opl", "tract-pulse-opl", "tract-transformers"]
    {
        let has_state =
            |file: &PathBuf| std::fs::read_to_string(file).unwrap().contains("OpState for ");
        let files = rust_files(source_of(package)).into_iter().filter(has_state);
        found.extend(files.map(|file| file.file_stem().unwrap().display().to_string()));
    }
    found.sort();
    assert_eq!(
        found.join(" "),
        "concat cpu cumsum deconv_delay delay dyn_kv_cache exp_unit_norm gru_seq \
         inplace_kv_cache kv_quant mask optimized pad quant_dyn_kv_cache random range routing \
         submodel window_kv_cache"
    );
}

#[test]
fn the_listed_passes_stand_where_we_take_them_from() {
    let passes = Optimizer::declutter().passes;
    for (place, name) in [(0, "PropConst"), (4, "declutter"), (6, "PushSplitDown")] {
        assert!(format!("{:?}", passes[place]).starts_with(name), "{passes:?}");
    }
}

#[test]
fn a_node_that_fails_gets_one_wrapper() -> TractResult<()> {
    let mut model = TypedModel::default();
    let flag = model.add_source("flag", bool::scalar_fact())?;
    let id = model.wire_node("assumed", Assume, &[flag, flag])?[0].node;
    model.outputs = vec![id.into()];
    let inputs = tvec![tensor0(false).into_tvalue(); 2];
    let error = model.into_runnable()?.spawn()?.compute_one_with_inputs(id, inputs).unwrap_err();
    assert_eq!(error.chain().count(), 2);
    Ok(())
}

#[test]
fn the_stock_random_op_is_known_by_its_name() -> TractResult<()> {
    let graph = Graph::of(node("RandomNormal", &[], &["y"]).ints("shape", &[2]));
    let model = tract_onnx::onnx().model_for_proto_model(&graph.at_opset(18))?;
    assert_refused(plan(&model.into_typed()?).spawn_seeded(1), &["stock tract's random op"]);
    Ok(())
}
