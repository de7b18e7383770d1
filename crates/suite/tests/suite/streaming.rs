//! A pulsed model gives the offline model's noise.

use tract_pulse::model::{PulsedModel, PulsedModelExt};
use tract_random::transforms::set_time_axis;

use tract_random_suite::proto::{Node, noise_like};
use tract_random_suite::*;

const FRAMES: usize = 42;

fn pulsed(model: &TypedModel, pulse: usize) -> TractResult<TypedModel> {
    PulsedModel::new(model, model.symbols.sym("T"), &pulse.to_dim())?.into_typed()
}

/// `draw` makes `n` from `x` or from `h`, a convolution of it that lags by two frames.
fn after_convolution(draw: Node) -> TypedModel {
    let nodes = [node("Conv", &["x", "w"], &["h"]), draw, node("Mul", &["n", "gain"], &["y"])];
    let mut model = Graph::new(nodes, &["y"])
        .input("x", F32, "2,3,T")
        .constant("w", full(&[3, 3, 3], 0.0625))
        .constant("gain", tensor0(2f32))
        .load();
    set_time_axis(&mut model, None, 2).unwrap();
    model
}

fn stream(
    model: &TypedModel,
    session: &mut TypedSimpleState,
    pulse: usize,
    pulses: usize,
) -> Tensor {
    let outputs: Vec<_> =
        (0..pulses).map(|_| turn(session, &[full(&[2, 3, pulse], 1.0)]).remove(0)).collect();
    let delay = model.properties["pulse.delay"].cast_to_scalar::<i64>().unwrap() as usize;
    Tensor::stack_tensors(2, &outputs).unwrap().slice(2, delay, pulse * pulses).unwrap()
}

#[test]
fn any_pulse_gives_the_offline_noise() {
    let draws = [
        node("RandomNormalLike", &["x"], &["n"]),
        node("RandomUniformLike", &["h"], &["n"]),
        node("Bernoulli", &["h"], &["n"]),
        node("Gamma", &["h"], &["n"]).custom(),
    ];
    for model in draws.map(after_convolution).into_iter().flat_map(both_forms) {
        let offline = run(&model, 4, &[full(&[2, 3, FRAMES], 1.0)]).remove(0);
        for pulse in [1, 3, 14] {
            for pulsed in both_forms(pulsed(&model, pulse).unwrap()) {
                let streamed = stream(
                    &pulsed,
                    &mut plan(&pulsed).spawn_seeded(4).unwrap(),
                    pulse,
                    FRAMES / pulse,
                );
                assert_eq!(
                    streamed.slice(2, 0, offline.shape()[2]).unwrap(),
                    offline,
                    "pulse {pulse}"
                );
            }
        }
    }
}

#[test]
fn a_stream_can_be_saved_and_started_over() {
    let model = pulsed(&after_convolution(node("RandomNormalLike", &["x"], &["n"])), 5).unwrap();
    let (mut session, mut resumed) =
        (plan(&model).spawn_seeded(4).unwrap(), plan(&model).spawn().unwrap());
    let start = stream(&model, &mut session, 5, 2);
    resumed.load_state(&session.save_state().unwrap()).unwrap();
    assert_eq!(stream(&model, &mut resumed, 5, 2), stream(&model, &mut session, 5, 2));
    session.reseed(4).unwrap();
    assert_eq!(stream(&model, &mut session, 5, 2), start);
}

#[test]
fn noise_that_is_drawn_once_per_utterance_is_held() {
    let nodes = [
        node("RandomUniform", &[], &["phase"]).ints("shape", &[2, 3, 1]),
        node("Add", &["x", "phase"], &["y"]),
    ];
    let mut model = Graph::new(nodes, &["y"]).input("x", F32, "2,3,T").load();
    assert_refused(pulsed(&model, 2), &["\"phase\"", "time axis"]);
    set_time_axis(&mut model, None, 2).unwrap();
    for pulsed in both_forms(pulsed(&model, 2).unwrap()) {
        assert_eq!(
            stream(&pulsed, &mut plan(&pulsed).spawn_seeded(4).unwrap(), 2, 3),
            run(&model, 4, &[full(&[2, 3, 6], 1.0)])[0]
        );
    }
}

#[test]
fn a_missing_or_wrong_time_axis_is_refused() {
    let mut model = noise_like("2,3,T").load();
    assert_refused(pulsed(&model, 4), &["\"y\"", "no time axis", "set_time_axis"]);
    set_time_axis(&mut model, None, 1).unwrap();
    assert_refused(pulsed(&model, 4), &["\"y\"", "streams along axis 2"]);
}

#[test]
fn each_lane_streams_from_its_own_first_frame() {
    use tract_nnef::tract_core::{lanes::LanedRunnable, runtime::Runnable};
    let mut model = noise_like("N,3,T").load();
    set_time_axis(&mut model, None, 2).unwrap();
    let offline = run(&model, 8, &[zeros(&[1, 3, 6])]).remove(0);
    let mut model = pulsed(&model, 2).unwrap();
    model.transform(&tract_random::transforms::SeedInput::per_row()).unwrap();
    let lanes = LanedRunnable::wrap(Arc::new(plan(&model)), 2).unwrap();
    let mut handles = [lanes.spawn().unwrap(), lanes.spawn().unwrap()];
    for (lane, start) in [(0, 0), (0, 2), (1, 0), (0, 4), (1, 2)] {
        assert_eq!(
            *handles[lane].run(values(&[zeros(&[1, 3, 2]), tensor1(&[8i64])])).unwrap()[0],
            offline.slice(2, start, start + 2).unwrap()
        );
    }
}

#[test]
fn a_tokens_settings_follow_their_rows_along_a_time_axis() {
    for samples in [None, Some(2)] {
        let token = node("Token", &["logits", "", "top_k"], &["y"]).custom();
        let graph =
            Graph::of(samples.into_iter().fold(token, |token, count| token.int("samples", count)));
        let mut model =
            graph.input("logits", F32, "B,T,9").input("top_k", DatumType::I64, "T").load();
        tract_random::transforms::set_time_axis(&mut model, None, 1).unwrap();
        let rising =
            tensor1(&[0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0].map(|logit| logit / 99.0));
        let inputs = [rising.broadcast_to_shape(&[50, 2, 9]).unwrap(), tensor1(&[1i64, 0])];
        for model in both_forms(model) {
            let y = run(&model, 1, &inputs).remove(0);
            let [greedy, free] = [0, 1].map(|frame| reals(&y.slice(1, frame, frame + 1).unwrap()));
            assert!(greedy.iter().all(|&class| class == 8.0) && free.contains(&0.0));
        }
    }
}
