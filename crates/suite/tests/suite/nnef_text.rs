//! NNEF as people write it: numbers under names, and the limits on nesting.

use tract_random_suite::*;

fn drawn(body: &str) -> Tensor {
    turn(&mut plan(&nnef_body(body).unwrap()).spawn().unwrap(), &[]).remove(0)
}

#[test]
fn an_identifier_is_as_good_as_its_literal() {
    let cases = [
        ("normal(mean = #, std = 1e-12, shape = [4], seed = 1", "0.1234567890123"),
        ("normal(mean = #, std = 1e-12, seed = 1", "[0.1, 0.2]"),
        ("normal(shape = [4], seed = #", "7"),
        ("normal(shape = [4], seed = #", "1.5"),
        ("normal(shape = [4, 2], seed = 1, time_axis = #", "-1"),
        ("normal(shape = #, seed = 1", "[2, 3]"),
        ("normal(shape = [4], seed = 1, generator = #", "\"xoshiro\""),
        ("categorical([0.0, 1.0, 2.0], samples = 3, seed = 1, replacement = #", "false"),
    ];
    for (call, literal) in cases {
        let with = |value| {
            format!("y = tract_random_{}, datum_type = \"f64\");", call.replace('#', value))
        };
        let named = format!("first = {literal}; second = first; {}", with("second"));
        assert_eq!(drawn(&named), drawn(&with(literal)), "{call}");
    }
}

#[test]
fn a_constant_that_tract_wrote_stays_an_f32() {
    let draw = node("Normal", &["mean"], &["y"]).custom().float("std", 1e-12).dtype(DatumType::F64);
    let [before, after] =
        both_forms(Graph::of(draw).constant("mean", tensor1(&[0.1f32, 0.2])).load());
    assert_eq!(run(&before, 1, &[]), run(&after, 1, &[]));
}

const DRAW: &str = "tract_random_normal(shape = [2])";

#[test]
fn expressions_have_limits_that_real_ones_stay_within() {
    let nested = |depth| format!("y = {}{DRAW}{};", "(".repeat(depth), ")".repeat(depth));
    let chain = |terms| format!("x = {DRAW}; y = x{};", " + x".repeat(terms));
    assert!(nnef_body(&nested(8)).is_ok() && nnef_body(&chain(30)).is_ok());
    assert!(nnef_body(&format!("# {}\n{}", "(".repeat(99), nested(0))).is_ok());

    assert_refused(nnef_body(&nested(40)), &["more than 16 levels"]);
    assert_refused(nnef_body(&format!("y = {}{DRAW};", "- ".repeat(40))), &["more than 16 levels"]);
    assert_refused(nnef_body(&nested(14).repeat(99)), &["too much of it is nested"]);
    assert_refused(nnef_body(&chain(100_000)), &["128 operators"]);
}

#[test]
fn fragments_have_limits_too() {
    let load = |count: usize, body: &str| {
        let fragment = |index: usize, body: &str| {
            let body = body.replace("next", &format!("f{}", index + 1));
            format!(
                "fragment f{index}(a: tensor<scalar>) -> (b: tensor<scalar>) {{ b = {body}; }}\n"
            )
        };
        let chain: String = (0..count).map(|index| fragment(index, body)).collect();
        let text = format!("{chain}{}graph g() -> (y) {{ y = f0({DRAW}); }}", fragment(count, "a"));
        nnef_text_with(framework(), &text)
    };
    assert!(load(20, "next(a)").is_ok());
    assert_refused(load(1, "f0(a)"), &["f0", "call itself"]);
    assert_refused(load(1, "tract_random_if(true, \"f0\", [a], \"f0\", [a])"), &["call itself"]);
    assert_refused(load(10_000, "next(a)"), &["more than 64 calls"]);
    assert_refused(load(40, "next(next(a))"), &["more than 1000000 calls"]);
}
