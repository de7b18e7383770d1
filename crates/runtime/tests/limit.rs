//! The limit on tensor bytes holds for a whole process, so its test has a process of its own.

use tract_random_runtime::{Model, Options, Request, Tensor};

#[test]
fn a_model_without_a_limit_of_its_own_has_that_of_the_process() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../onnx-models/vae.onnx");
    let request = Request::new().input("x", Tensor::zero::<f32>(&[100, 6]).unwrap());
    let own = Model::load_with(path, &Options::new().max_tensor_bytes(1 << 20)).unwrap();
    let plain = Model::load(path).unwrap();
    plain.run(request.clone()).unwrap();
    tract_random::set_max_tensor_bytes(1000);
    own.run(request.clone()).unwrap();
    let error = plain.run(request).unwrap_err().to_string();
    assert!(error.contains("above the limit of 1000 bytes"), "{error}");
}
