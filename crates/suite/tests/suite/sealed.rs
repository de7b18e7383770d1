//! What tract can still do with a model whose ops are sealed. Each test runs the result.

use tract_nnef::tract_core::batchify::batchify;
use tract_nnef::tract_core::transform::get_transform;
use tract_pulse::model::{PulsedModel, PulsedModelExt};
use tract_random::{RandomTensor, SavedState, distributions};
use tract_random_engine::ops::Fast;

use tract_random_suite::case::{WAYS, ours};
use tract_random_suite::*;

fn normal(shape: &[usize], seed: u64) -> Tensor {
    Tensor::random(shape, &distributions::normal(0.0, 0.5).unwrap(), F32, seed).unwrap()
}

/// Layers on `[1, 3, frames]`. tract's own optimiser gets `1 - conv` wrong.
fn network(frames: &str, is_recurrent: bool) -> TypedModel {
    let mut nodes = vec![
        node("Conv", &["x", "taps"], &["filtered"]).ints("pads", &[2, 0]),
        node("Sub", &["one", "filtered"], &["turned"]),
        node("Softmax", &["turned"], &["shares"]).int("axis", 1),
        node("Concat", &["shares", "x"], &["joined"]).int("axis", 1),
        node("Transpose", &["joined"], &["steps"]).ints("perm", &[2, 0, 1]),
        node("MatMul", &["steps", "mix"], &["mixed"]),
    ];
    nodes.extend(match is_recurrent {
        true => vec![
            node("LSTM", &["mixed", "w", "r"], &["states"]).int("hidden_size", 2),
            node("Squeeze", &["states", "axis"], &["y"]),
        ],
        false => vec![node("Tanh", &["mixed"], &["y"])],
    });
    Graph::new(nodes, &["y"])
        .input("x", F32, &format!("1,3,{frames}"))
        .constant("taps", normal(&[3, 3, 3], 1))
        .constant("one", tensor0(1f32))
        .constant("mix", normal(&[6, 2], 2))
        .constant("w", normal(&[1, 8, 2], 3))
        .constant("r", normal(&[1, 8, 2], 4))
        .constant("axis", tensor1(&[1i64]))
        .load()
}

fn unoptimised(model: &TypedModel, x: &Tensor) -> Vec<f64> {
    reals(&model.clone().into_runnable().unwrap().run(tvec![x.clone().into()]).unwrap()[0])
}

#[test]
fn tracts_own_plan_has_the_fast_methods() {
    let (model, x) = (network("T", true), normal(&[1, 3, 8], 5));
    let is_fast = |name: &str| {
        plan(&model)
            .model()
            .nodes()
            .iter()
            .any(|node| node.op.name() == name && node.op_is::<Fast>())
    };
    assert!(is_fast("Conv") && is_fast("EinSum"));
    assert_close(
        &reals(&run(&model, 1, std::slice::from_ref(&x))[0]),
        &unoptimised(&model, &x),
        1e-5,
    );
}

#[test]
fn tract_writes_it_and_reads_it_sealed() {
    let (model, x) = (network("T", true), normal(&[1, 3, 8], 5));
    for written in [model.clone(), model.clone().into_decluttered().unwrap()] {
        let mut archive = Vec::new();
        framework().write(&written, &mut archive).unwrap();
        let read = framework().model_for_read(&mut &*archive).unwrap();
        assert_close(
            &reals(&run(&read, 1, std::slice::from_ref(&x))[0]),
            &unoptimised(&model, &x),
            1e-5,
        );
    }
}

#[test]
fn tract_pulses_it() {
    let (model, x) = (network("T", true), normal(&[1, 3, 8], 5));
    let pulsed = PulsedModel::new(&model, model.symbols.sym("T"), &2.to_dim()).unwrap();
    for pulsed in both_forms(pulsed.into_typed().unwrap()) {
        let mut session = plan(&pulsed).spawn().unwrap();
        let pulses = (0..8).step_by(2).map(|start| x.slice(2, start, start + 2).unwrap());
        let streamed =
            Vec::from_iter(pulses.flat_map(|pulse| reals(&turn(&mut session, &[pulse])[0])));
        assert_close(&streamed, &unoptimised(&model, &x), 1e-5);
    }
}

#[test]
fn tract_converts_it_to_f16() {
    let (model, x) = (network("T", true), normal(&[1, 3, 8], 5));
    let halved =
        get_transform("f32_to_f16").unwrap().unwrap().transform_into(model.clone()).unwrap();
    let half = x.cast_to::<f16>().unwrap().into_owned();
    for (way, prepare) in WAYS {
        let y = prepare(halved.clone()).unwrap().run(tvec![half.clone().into()]).unwrap().remove(0);
        assert_eq!(y.datum_type(), DatumType::F16, "{way}");
        assert_close(&reals(&y), &unoptimised(&model, &x), 5e-3);
    }
}

#[test]
fn tract_gives_it_a_batch_axis() {
    let (model, rows) = (network("8", false), normal(&[3, 1, 3, 8], 5));
    let row = |row| rows.slice(0, row, row + 1).unwrap().into_shape(&[1, 3, 8]).unwrap();
    let expected = Vec::from_iter((0..3).flat_map(|index| unoptimised(&model, &row(index))));
    let batched = batchify(&model, &model.symbols.sym("B"), &[]).unwrap();
    for (_, prepare) in WAYS {
        let y = prepare(batched.clone()).unwrap().run(tvec![rows.clone().into()]).unwrap();
        assert_close(&reals(&y[0]), &expected, 1e-5);
    }
}

#[test]
fn our_runtime_seals_a_model_from_any_source_and_takes_a_seed() {
    let nodes = [
        node("Conv", &["x", "w"], &["filtered"]),
        node("Sub", &["one", "filtered"], &["y"]),
        node("RandomNormalLike", &["x"], &["noise"]),
    ];
    let graph = Graph::new(nodes, &["y", "noise"])
        .input("x", F32, "1,2,3")
        .constant("w", full(&[2, 2, 2], 1.0))
        .constant("one", tensor0(1f32));
    let onnx = tract_onnx::onnx().with_tract_random_ops_only();
    let unsealed = onnx.model_for_proto_model(&graph.at_opset(18)).unwrap().into_typed().unwrap();
    let x = [full(&[1, 2, 3], 1.0)];
    let outputs = ours(unsealed).unwrap().spawn_seeded(7).unwrap().run(values(&x)).unwrap();
    assert_eq!(*outputs[0], full(&[1, 2, 2], -3.0));
    assert_eq!(*outputs[1], run(&graph.load(), 7, &x)[1]);
}

#[test]
fn a_saved_state_may_lack_the_stream_of_a_draw_times_zero() {
    let scaled = |factor: f32| {
        let nodes = [
            node("RandomNormalLike", &["x"], &["kept"]),
            node("RandomNormalLike", &["x"], &["scaled"]),
            node("Mul", &["scaled", "factor"], &["product"]),
            node("Add", &["kept", "product"], &["y"]),
        ];
        plan(
            &Graph::new(nodes, &["y"])
                .input("x", F32, "3")
                .constant("factor", tensor0(factor))
                .load(),
        )
    };
    let (mut session, x) = (scaled(0.0).spawn_seeded(1).unwrap(), [zeros(&[3])]);
    turn(&mut session, &x);
    let mut json: serde_json::Value =
        serde_json::from_str(&session.save_state().unwrap().to_json()).unwrap();
    json["streams"].as_object_mut().unwrap().remove("scaled").unwrap();
    let lacking = SavedState::from_json(&json.to_string()).unwrap();

    let mut resumed = scaled(0.0).spawn().unwrap();
    resumed.load_state(&lacking).unwrap();
    assert_eq!(turn(&mut resumed, &x), turn(&mut session, &x));
    assert_refused(scaled(2.0).spawn().unwrap().load_state(&lacking), &["\"scaled\""]);
}
