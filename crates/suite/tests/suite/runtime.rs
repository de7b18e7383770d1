//! The runtime crate's own promises. The command's tests cover what it is a shell over.

use std::sync::atomic::{AtomicUsize, Ordering};

use prost::Message;
use tract_random_runtime::{
    Dim, ErrorKind, Model, Options, Outputs, Remedy, Request, SeedInput, Session, WarningKind,
    convert,
};

use tract_random_suite::models::sum_from_zeros;
use tract_random_suite::proto::{noise_like, walk};
use tract_random_suite::*;

fn bytes(graph: &Graph) -> Vec<u8> {
    graph.at_opset(22).encode_to_vec()
}

fn load(graph: &Graph, options: Options) -> Model {
    Model::load_with(bytes(graph), &options).unwrap()
}

fn rows(count: usize) -> Request {
    Request::new().input("x", zeros(&[count, 3]))
}

fn seeded(model: &Model, seed: u64) -> Session {
    let session = model.session().unwrap();
    session.reseed(seed).unwrap();
    session
}

#[track_caller]
fn assert_fails(result: tract_random_runtime::Result<Outputs>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{:?}: {error}",
        error.kind()
    );
}

#[test]
fn a_path_and_bytes_of_both_formats_give_the_noise_of_a_seeded_plan() {
    let (graph, folder) = (noise_like("N,3"), tempfile::tempdir().unwrap());
    let (onnx, nnef) = (folder.path().join("model"), folder.path().join("m.nnef.tgz"));
    graph.write(&onnx);
    convert(bytes(&graph), &Options::new(), &nnef).unwrap();
    let expected = run(&graph.load(), 5, &[zeros(&[2, 3])]);
    for path in [onnx, nnef] {
        for model in [Model::load(&path), Model::load(std::fs::read(&path).unwrap())] {
            let model = model.unwrap();
            assert_eq!(model.run(rows(2).seed(5)).unwrap()["y"], expected[0]);
            assert_eq!(
                model.description().inputs[0].shape(),
                [Dim::Named("N".into()), Dim::Fixed(3)]
            );
        }
    }
}

#[test]
fn an_error_has_the_kind_of_its_cause() {
    let missing = Model::load("no such model.onnx").unwrap_err();
    assert_eq!((missing.kind(), missing.os_error()), (ErrorKind::File, Some(2)));
    assert_eq!(Model::load(b"not a model").unwrap_err().kind(), ErrorKind::Model);
    let model =
        load(&Graph::of(node("Bernoulli", &["x"], &["y"])).input("x", F32, "N,3"), Options::new());
    assert_fails(
        model.run(Request::new()),
        ErrorKind::Request,
        "\"x\" (f32 [N, 3]): it is missing",
    );
    assert_fails(model.run(rows(1).input("z", zeros(&[]))), ErrorKind::Request, "no input \"z\"");
    assert_fails(model.run(rows(1).input("x", full(&[1, 3], 2.0))), ErrorKind::Run, "p[0, 0] = 2");
}

#[test]
fn state_is_carried_only_on_request() {
    let request = Request::new().input("x", full(&[2, 1], 1.0));
    let second = |options| {
        let session = load(&sum_from_zeros(), options).session().unwrap();
        session.run(request.clone()).unwrap();
        reals(&session.run(request.clone()).unwrap()["y"])
    };
    assert_eq!(
        (second(Options::new()), second(Options::new().carry_state(true))),
        (vec![2.0], vec![4.0])
    );
}

#[test]
fn each_model_has_its_own_limit() {
    let graph = noise_like("N,3");
    let (small, usual) =
        (load(&graph, Options::new().max_tensor_bytes(100)), load(&graph, Options::new()));
    assert_fails(small.run(rows(9)), ErrorKind::Run, "100");
    assert!(small.run(rows(8)).is_ok() && usual.run(rows(9)).is_ok());
}

#[test]
fn a_stopped_request_leaves_the_session_as_it_was() {
    let twice =
        [node("RandomNormalLike", &["x"], &["a"]), node("RandomUniformLike", &["x"], &["b"])];
    let twice =
        Graph::new(twice, &["a", "b"]).input("steps", DatumType::I64, "").input("x", F32, "3");
    let steps = |count: i64| Request::new().input("steps", tensor0(count)).input("x", zeros(&[3]));
    // The second is stopped between its draws, which share one generator.
    for (graph, generator, nodes) in [(walk("3"), "philox", 100), (twice, "torch", 3)] {
        let model = load(&graph, Options::new().generator(generator));
        let (session, undisturbed, asked) =
            (seeded(&model, 1), seeded(&model, 1), AtomicUsize::new(0));
        assert_eq!(session.run(steps(2)).unwrap(), undisturbed.run(steps(2)).unwrap());
        let endless =
            steps(i64::MAX).stop_when(move || asked.fetch_add(1, Ordering::Relaxed) >= nodes);
        assert_fails(session.run(endless), ErrorKind::Stopped, "stopped");
        assert_eq!(session.run(steps(2)).unwrap(), undisturbed.run(steps(2)).unwrap());
    }
}

#[test]
fn threads_that_share_a_seeded_session_get_each_draw_once() {
    let model = load(&noise_like("N,3"), Options::new());
    let (shared, alone) = (seeded(&model, 1), seeded(&model, 1));
    let firsts = |session: &Session, count| -> Vec<f64> {
        (0..count).map(|_| reals(&session.run(rows(1)).unwrap()["y"])[0]).collect()
    };
    let mut got = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| firsts(&shared, 50)))
            .map(|thread| thread.join().unwrap())
            .concat()
    });
    let mut expected = firsts(&alone, 200);
    [&mut got, &mut expected].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
    assert_eq!(got, expected);
}

#[test]
fn a_requests_seed_fills_a_seed_input() {
    let graph = noise_like("N,3");
    let [plain, one, per_row] = [None, Some(SeedInput::default()), Some(SeedInput::per_row())]
        .map(|input| load(&graph, input.into_iter().fold(Options::new(), Options::seed_input)));
    assert_eq!(
        one.run(rows(2).seed(u64::MAX)).unwrap(),
        plain.run(rows(2).seed(u64::MAX)).unwrap()
    );
    assert_eq!(
        per_row.run(rows(2).seed([5, 6])).unwrap(),
        plain.run(rows(2).seed([5, 6])).unwrap()
    );
    assert_fails(one.run(rows(2)), ErrorKind::Request, "give the request a seed");
    assert_fails(one.run(rows(2).seed([5, 6])), ErrorKind::Request, "takes one seed");
}

#[test]
fn an_error_holds_its_node_and_only_a_remedy_that_fits() {
    let taken = Graph::of(node("Gather", &["x", "at"], &["y"])).input("x", F32, "N,3").input(
        "at",
        DatumType::I64,
        "1",
    );
    let error =
        load(&taken, Options::new()).run(rows(2).input("at", tensor1(&[7i64]))).unwrap_err();
    assert_eq!((&*error.node().unwrap().name, error.remedy()), ("y", Some(&Remedy::CheckInputs)));
    assert!(
        error.problem().ends_with("the index 7 is out of range for an axis of length 2"),
        "{error}"
    );

    let small = load(&walk("N,3"), Options::new().max_tensor_bytes(100));
    let error = small.run(rows(9).input("steps", tensor0(1i64))).unwrap_err();
    let failed = error.node().unwrap();
    assert_eq!(
        (&*failed.name, &*failed.op, error.remedy()),
        ("row", "RandomLike", Some(&Remedy::RaiseLimit))
    );
    assert_eq!(failed.input_shapes[0], [Dim::Fixed(9), Dim::Fixed(3)]);
    assert!(
        error.problem().starts_with("the node \"end\" (Loop): in iteration 0: the node \"row\""),
        "{error}"
    );

    let error = load(&noise_like("N,3"), Options::new()).run(rows(2).seed([1, 2, 3])).unwrap_err();
    assert_eq!((error.node().is_some(), error.remedy()), (true, None));

    let product = Graph::of(node("MatMul", &["x", "w"], &["y"]))
        .input("x", F32, "N,3")
        .constant("w", zeros(&[4, 2]));
    let error = Model::load(bytes(&product)).unwrap_err();
    assert_eq!(error.node().unwrap().input_shapes[0], [Dim::Named("N".into()), Dim::Fixed(3)]);
    assert!(matches!(error.remedy(), Some(Remedy::ChangeModel(_))));
}

#[test]
fn an_error_in_nnef_names_its_statement() {
    let folder = tempfile::tempdir().unwrap();
    let text = "version 1.0; extension tract_registry tract_core; graph g(x) -> (y) {
        x = external<scalar>(shape = [2]); a = tract_random_normal(std = -1, like = x); y = add(x, a); }";
    std::fs::write(folder.path().join("graph.nnef"), text).unwrap();
    let error = Model::load(folder.path()).unwrap_err();
    let failed = error.node().unwrap();
    assert_eq!((&*failed.name, &*failed.op), ("a", "tract_random_normal"));
    assert!(
        error.problem().contains("std = -1") && !error.problem().contains("ModelBuilder"),
        "{error}"
    );
    assert!(error.causes().any(|cause| cause.contains("ModelBuilder")));
}

#[test]
fn a_warning_has_a_kind() {
    let model =
        load(&Graph::of(node("Bernoulli", &["x"], &["y"])).input("x", F32, "N,3"), Options::new());
    let [warning] = &model.description().warnings[..] else { panic!("it has one warning") };
    assert_eq!(
        (warning.kind, &warning.remedy),
        (WarningKind::ReversedBernoulli, &Some(Remedy::UseGenerator("onnxruntime")))
    );
}
