//! The cases in nnef-tests/, which also stand for the archives that users have stored.

use serde_json::Value;

use tract_random_suite::*;

#[test]
fn every_case_gives_what_it_must_also_after_a_round_trip() {
    let mut graphs = String::new();
    for folder in std::fs::read_dir(project_file("nnef-tests"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let graph = std::fs::read_to_string(folder.join("graph.nnef")).unwrap();
        let expected: Value =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let tolerance = expected["tolerance"].as_f64().unwrap_or(0.0);
        let mut model = tract_random::nnef::load(framework(), &folder).unwrap();
        for reload in [false, true] {
            if reload {
                model = through_nnef(&model);
            }
            tract_random_compat::restore(&mut model).unwrap();
            let mut session = plan(&model).spawn().unwrap();
            expected["seed"].as_u64().into_iter().for_each(|seed| session.reseed(seed).unwrap());
            let outputs = turn(&mut session, &[]);
            assert_eq!(outputs.len(), expected["outputs"].as_object().unwrap().len(), "{folder:?}");
            for (name, output) in tract_random::output_names(&model).iter().zip(outputs) {
                let wanted = &expected["outputs"][name];
                let datum_type: DatumType = wanted["type"].as_str().unwrap().parse().unwrap();
                let shape: Vec<usize> = serde_json::from_value(wanted["shape"].clone()).unwrap();
                assert_eq!(
                    (output.datum_type(), output.shape()),
                    (datum_type, &shape[..]),
                    "{folder:?} {name}"
                );
                let wanted =
                    tensor1(&serde_json::from_value::<Vec<f64>>(wanted["values"].clone()).unwrap());
                assert_close(
                    &reals(&output),
                    &reals(&wanted.cast_to_dt(datum_type).unwrap()),
                    tolerance,
                );
            }
        }
        graphs += &graph;
    }
    let is_ours = |registry: &&Registry| {
        ["tract_random", "tract_engine", "tract_random_torch"].contains(&&*registry.id.0)
    };
    let registries = Vec::from_iter(framework().registries.iter().filter(is_ours));
    assert_eq!(registries.len(), 3);
    for primitive in registries.iter().flat_map(|registry| registry.primitives.keys()) {
        assert!(graphs.contains(&format!("{}(", primitive.0)), "no case has {}", primitive.0);
    }
}
