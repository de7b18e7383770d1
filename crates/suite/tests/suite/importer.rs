//! Our ONNX importer, held against ONNX Runtime's recorded outputs.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tract_onnx_opl::WithOnnx;
use tract_random::{input_names, output_names};
use tract_random_engine::errors::guarded;

use tract_random_suite::case::{Judge, Tolerance, WrongValue};
use tract_random_suite::*;

/// Checks every model in a folder of onnx-models, and reports all that fail.
fn check_all(folder: &str, check: impl Fn(&Path) -> TractResult<()>) {
    let entries = std::fs::read_dir(project_file("onnx-models").join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let models: Vec<PathBuf> = paths.filter(|path| path.extension().unwrap() == "onnx").collect();
    let failure = |path: &PathBuf| {
        let error = guarded(|| check(path)).err()?;
        Some(format!("{}: {error:#}", path.file_name()?.display()))
    };
    let failures: Vec<_> = models.iter().filter_map(failure).collect();
    assert!(models.len() > 10 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_kind_of_fault_is_mended() {
    check_all("faults", |path| case::check(path, Tolerance::OfFewOps));
}

/// How tract alone first goes wrong on a model: at which step, and with which cause.
fn symptom(path: &Path) -> TractResult<String> {
    let ours = tract_random_onnx::load(&tract_onnx::onnx().with_tract_random(), path)?;
    let (inputs, outputs) = (input_names(&ours), output_names(&ours));
    let (arrays, judge) =
        (read_npz(&path.with_extension("npz"))?, Judge::new(&ours, Tolerance::OfFewOps));
    let mut step = "loading";
    let result = guarded(|| {
        let model = tract_onnx::onnx().model_for_path(path)?.into_typed()?.into_decluttered()?;
        let plan = case::tracts(model.clone())?;
        step = "running";
        case::gives(&*plan, &inputs, &outputs, &arrays, judge)?;
        step = "after NNEF";
        let (nnef, mut archive) = (tract_nnef::nnef().with_onnx(), Vec::new());
        nnef.write(&model, &mut archive)?;
        case::gives(
            &*case::tracts(nnef.model_for_read(&mut &*archive)?)?,
            &inputs,
            &outputs,
            &arrays,
            judge,
        )
    });
    let error = result.err().context("tract gets it right")?;
    // The first words tell the cause. Later ones hold values that differ between processors.
    let cause = if error.is::<WrongValue>() {
        "a wrong value".into()
    } else {
        error.root_cause().to_string()
    };
    let words = cause.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).take(7);
    Ok(format!("{step}: {}", Vec::from_iter(words).join(" ")))
}

/// When this fails for a model, tract has mended that fault, and our remedy can go, or it now fails for
/// another reason. `WRITE_SYMPTOMS=1` records the symptoms anew.
#[test]
#[cfg(target_arch = "x86_64")]
fn tract_alone_still_has_every_fault() {
    let (file, found) =
        (project_file("onnx-models/faults/symptoms.txt"), RefCell::new(BTreeSet::new()));
    check_all("faults", |path| {
        found.borrow_mut().insert(format!(
            "{}: {}",
            path.file_stem().unwrap().display(),
            symptom(path)?
        ));
        Ok(())
    });
    let found = found.into_inner();
    if std::env::var_os("WRITE_SYMPTOMS").is_some() {
        std::fs::write(&file, String::from_iter(found.iter().map(|line| format!("{line}\n"))))
            .unwrap();
    }
    let known =
        BTreeSet::from_iter(std::fs::read_to_string(file).unwrap().lines().map(String::from));
    assert_eq!(Vec::from_iter(found.symmetric_difference(&known)), [""; 0]);
}

/// Both models are left as they are loaded, and must give equal bits in every turn.
#[test]
fn tracts_own_entry_point_gains_all_that_a_converter_can_give() {
    check_all("faults", |path| {
        let onnx = tract_onnx::onnx().with_tract_random();
        let model = onnx.model_for_path(path).and_then(|model| model.into_typed());
        // What needs the whole file is an error, which is tract's if no converter of ours has run.
        let refusal = match path.file_stem().unwrap().to_str().unwrap() {
            "local_function_named_like_an_op" => Some(
                "local.Relu, which needs the whole file: read it with `tract_random_onnx::load`",
            ),
            "body_that_shadows_a_functions_input" => Some("Unimplemented(Twice)"),
            "unsigned_integers" => Some("ShapeError/OutOfBounds"),
            _ => None,
        };
        if let Some(words) = refusal {
            let error = format!("{:#}", model.err().context("it loads")?);
            ensure!(error.contains(words), error);
            return Ok(());
        }
        let (model, loaded) = (model?, tract_random_onnx::load(&onnx, path)?);
        let (inputs, arrays) = (input_names(&model), read_npz(&path.with_extension("npz"))?);
        ensure!(inputs == input_names(&loaded), "its inputs are {inputs:?}");
        let first_output = output_names(&loaded).remove(0);
        let (mut session, mut expected) = (plan(&model).spawn()?, plan(&loaded).spawn()?);
        for turn in
            (0..).take_while(|turn| arrays.contains_key(&format!("turn_{turn}/{first_output}")))
        {
            let given = || {
                inputs
                    .iter()
                    .map(|name| arrays[&format!("turn_{turn}/{name}")].clone().into_tvalue())
                    .collect()
            };
            let (got, expected) = (session.run(given())?, expected.run(given())?);
            let bits = |values: &[TValue]| {
                Vec::from_iter(values.iter().map(|value| value.dump(true).unwrap()))
            };
            ensure!(
                bits(&got) == bits(&expected),
                "in turn {turn} it gives {got:?}, not {expected:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn random_graphs_give_what_onnx_runtime_gives() {
    check_all("differential", |path| case::check(path, Tolerance::OfManyOps));
}

#[test]
fn the_importer_can_be_left_out() {
    let path = project_file("onnx-models/faults/constant_of_shape_without_a_value.onnx");
    let onnx = tract_onnx::onnx().with_tract_random_ops_only();
    let model = tract_random_onnx::load(&onnx, path).unwrap();
    assert_eq!(model.output_fact(0).unwrap().datum_type, DatumType::F64);
}

#[test]
fn a_shape_may_come_from_a_draw() {
    let nodes = [
        node("RandomUniform", &[], &["drawn"]).ints("shape", &[1]).float("high", 9.0),
        node("Cast", &["drawn"], &["length"]).int("to", 7),
        node("ConstantOfShape", &["length"], &["blank"]),
        node("RandomNormalLike", &["blank"], &["y"]),
    ];
    for model in both_forms(Graph::new(nodes, &["length", "y"]).load()) {
        let (mut session, mut lengths) = (plan(&model).spawn_seeded(1).unwrap(), [false; 9]);
        for _ in 0..100 {
            let outputs = turn(&mut session, &[]);
            assert_eq!(reals(&outputs[0]), [outputs[1].len() as f64]);
            lengths[outputs[1].len()] = true;
        }
        assert_eq!(lengths, [true; 9]);
    }
}

#[test]
fn a_users_own_converter_is_the_one_handed_over_to() {
    let mut onnx = tract_onnx::onnx();
    onnx.op_register
        .insert("Pad", |_, _| Ok((tract_onnx::tract_hir::ops::math::neg().into_hir(), vec![])));
    use tract_onnx::tract_hir::ops::element_wise::ElementWiseIntoHir;
    let proto = Graph::of(node("Pad", &["x"], &["y"])).input("x", F32, "2").at_opset(18);
    let model = onnx.with_tract_random().model_for_proto_model(&proto).unwrap().into_typed();
    assert_eq!(*try_run(model, &[full(&[2], 3.0)]).unwrap()[0], full(&[2], -3.0));
}

#[test]
fn an_attribute_is_obeyed_or_refused() {
    let nodes = [
        node("Relu", &["x"], &["y"]),
        node("Cos", &["x"], &["y"]),
        node("Gelu", &["x"], &["y"]),
        node("RandomNormalLike", &["x"], &["y"]),
        node("Dropout", &["x"], &["y"]),
    ];
    for plain in nodes {
        let graph = |node| Graph::of(node).input("x", F32, "2");
        graph(plain.clone().int("__note", 1)).load();
        assert_refused(graph(plain.float("std", 2.0)).try_load(), &["\"y\"", "attribute \"std\""]);
    }
    let convolution = node("Conv", &["x", "w"], &["y"]).ints("kernel_shape", &[2]);
    let graph = Graph::of(convolution).input("x", F32, "1,1,4").constant("w", zeros(&[1, 1, 3]));
    assert_refused(graph.try_load(), &["kernel_shape"]);
}

#[test]
fn an_axis_may_have_any_name() {
    for name in ["2*N", "N + 1", "7 frames", "x; y = \"#", "länge"] {
        let graph =
            Graph::of(node("Add", &["a", "b"], &["y"])).input("a", F32, name).input("b", F32, name);
        let through_tract =
            tract_onnx::onnx().with_tract_random().model_for_proto_model(&graph.at_opset(18));
        let [loaded, reloaded] = both_forms(graph.load());
        for model in [loaded, reloaded, through_tract.unwrap().into_typed().unwrap()] {
            let x = full(&[3], 1.0);
            assert_eq!(run(&model, 1, &[x.clone(), x])[0], full(&[3], 2.0), "{name}");
        }
    }
}

#[test]
fn the_length_of_a_sliding_window_stays_a_small_expression() {
    let steps = (0..40).flat_map(|step| {
        let [before, joined, after] =
            [format!("x{step}"), format!("c{step}"), format!("x{}", step + 1)];
        [
            node("Concat", &[&before, "one"], &[&joined]).int("axis", 0),
            node("Slice", &[&joined, "start", "end"], &[&after]),
        ]
    });
    let model = Graph::new(steps, &["x40"])
        .input("x0", F32, "N")
        .constant("one", full(&[1], 1.0))
        .constant("start", tensor1(&[-64i64]))
        .constant("end", tensor1(&[i64::MAX]))
        .load();
    let mut dims = model.nodes().iter().flat_map(|node| node.outputs[0].fact.shape.iter());
    assert!(dims.all(tract_random_engine::dims::is_small));
    for (given, kept) in [(0, 0), (3, 3), (100, 24)] {
        let expected = [vec![0.0; kept], vec![1.0; 40]].concat();
        assert_eq!(reals(&run(&model, 1, &[zeros(&[given])])[0]), expected);
    }
}
