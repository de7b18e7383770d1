//! The models that PyTorch exported.

use statrs::distribution::{Beta, Gamma};
use tract_random::{RandomTensor, distributions, output_names};

use tract_random_suite::*;

/// The names of the files in onnx-models/exports.
pub fn exports() -> Vec<String> {
    let files = std::fs::read_dir(project_file("onnx-models/exports")).unwrap();
    files.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Valid inputs for any of them.
pub fn inputs_for(model: &TypedModel, batch: usize) -> Vec<Tensor> {
    let input = |slot: usize| {
        let fact = model.input_fact(slot).unwrap();
        let shape: Vec<usize> = fact
            .shape
            .iter()
            .map(|dim| {
                dim.as_usize().unwrap_or(if dim.to_string() == "length" { 5 } else { batch })
            })
            .collect();
        let sampler = if fact.datum_type.is_float() {
            distributions::uniform(0.3, 0.7)
        } else {
            distributions::integer(1, 9)
        };
        Tensor::random(&shape, &sampler.unwrap(), fact.datum_type, slot as u64).unwrap()
    };
    (0..model.inputs.len()).map(input).collect()
}

#[test]
fn every_export_follows_its_seed_also_after_nnef() {
    let files = exports();
    assert_eq!(files.len(), 49);
    for file in files {
        let [model, reloaded] = both_forms(onnx_file(&format!("onnx-models/exports/{file}")));
        assert_eq!(output_names(&reloaded), output_names(&model));
        let (inputs, mut session) =
            (inputs_for(&model, 100), plan(&model).spawn_seeded(7).unwrap());
        let first = turn(&mut session, &inputs);
        assert!(
            turn(&mut session, &inputs) != first
                && first.iter().all(|output| !output.datum_type().is_tdim()),
            "{file}"
        );
        assert!(run(&model, 7, &inputs) == first, "{file} does not repeat");
        assert!(
            run(&model, 8, &inputs) != first
                && run(&reloaded, 8, &inputs) != run(&reloaded, 7, &inputs),
            "{file} ignores its seed"
        );
        for (after, before) in run(&reloaded, 7, &inputs).iter().zip(&first) {
            assert_close(
                &reals(after),
                &reals(before),
                if file.contains("f16") { 1e-2 } else { 1e-5 },
            );
        }
    }
}

#[test]
fn exports_to_the_custom_domain_have_their_laws() {
    const SHAPE: [usize; 2] = [2000, 4];
    for exporter in ["dynamo", "legacy"] {
        let outputs = |name: &str, inputs: &[Tensor]| {
            let [from_onnx, from_nnef] =
                both_forms(onnx_file(&format!("onnx-models/custom/{name}.{exporter}.onnx")))
                    .map(|model| run(&model, 1, inputs).remove(0));
            assert!(
                from_onnx == from_nnef
                    && from_onnx.shape() == SHAPE
                    && from_onnx.datum_type() == F32,
                "{name}"
            );
            reals(&from_onnx)
        };
        let (two, five) = (full(&SHAPE, 2.0), full(&SHAPE, 5.0));
        assert!(follows(
            &outputs("gamma", &[two.clone(), five.clone()]),
            Gamma::new(2.0, 5.0).unwrap()
        ));
        assert!(follows(&outputs("beta", &[two.clone(), five]), Beta::new(2.0, 5.0).unwrap()));
        let counts = outputs("poisson", std::slice::from_ref(&two));
        assert!(
            has_share(&counts, 0.0, (-2f64).exp())
                && has_share(&counts, 3.0, (-2f64).exp() * 8.0 / 6.0)
        );
        let shares: Vec<f64> = outputs("dirichlet", &[two]).into_iter().step_by(4).collect();
        assert!(follows(&shares, Beta::new(2.0, 6.0).unwrap()));

        let ordered: Vec<f32> = (0..8000).map(|index| (index / 4) as f32).collect();
        let mut shuffled = outputs("randperm", &[Tensor::from_shape(&SHAPE, &ordered).unwrap()]);
        assert!(!shuffled.is_sorted());
        shuffled.sort_by(f64::total_cmp);
        assert!(shuffled.into_iter().eq(ordered.into_iter().map(f64::from)));
    }
}
