//! What a random node costs in a plan, beside stock tract's op. The best of interleaved rounds
//! counts. Arguments choose cases by parts of their label.

use std::hint::black_box;
use std::time::Instant;

use tract_linalg::multithread::{Executor, multithread_tract_scope};
use tract_nnef::internal::*;
use tract_onnx_opl::random::{Dist, Random as StockRandom};
use tract_random::prelude::*;
use tract_random::{Draw, Random};

const ROUNDS: usize = 15;

/// A plan of `nodes` draws of `len` elements each.
fn plan(stock: bool, law: &str, len: usize, nodes: usize) -> TractResult<Arc<TypedSimplePlan>> {
    let mut model = TypedModel::default();
    for name in (0..nodes).map(|index| format!("noise_{index}")) {
        let (zero, one) = (rctensor0(0f32), rctensor0(1f32));
        let dist = if law == "normal" {
            Dist::Normal { mean: zero, dev: one }
        } else {
            Dist::Uniform { low: zero, high: one }
        };
        let output = if stock {
            model.wire_node(name, StockRandom { fact: f32::fact([len]), dist, seed: None }, &[])?[0]
        } else {
            Random::new(Draw::new(&name, law, [])?, [len]).wire(&mut model, &name, &[])?
        };
        model.outputs.push(output);
    }
    model.into_optimized()?.into_runnable()
}

/// A label, what the time is divided by, the calls per round, and the call.
type Case = (String, usize, usize, Box<dyn FnMut() -> TractResult<()>>);

fn runs(
    label: String,
    plan: Arc<TypedSimplePlan>,
    per: usize,
    calls: usize,
    threads: usize,
) -> TractResult<Case> {
    let (mut session, pool) =
        (plan.spawn()?, (threads > 1).then(|| Executor::multithread(threads)));
    let call = move || match &pool {
        Some(pool) => multithread_tract_scope(pool.clone(), || session.run(tvec![])).map(drop),
        None => session.run(tvec![]).map(drop),
    };
    Ok((label, per, calls, Box::new(call)))
}

fn main() -> TractResult<()> {
    let mut cases: Vec<Case> = Vec::new();
    for (stock, name) in [(true, "stock"), (false, "ours")] {
        for law in ["uniform", "normal"] {
            cases.push(runs(
                format!("{name}: 2^20 {law}s, per sample"),
                plan(stock, law, 1 << 20, 1)?,
                1 << 20,
                3,
                1,
            )?);
        }
        let small = plan(stock, "normal", 16, 1)?;
        cases.push(runs(
            format!("{name}: 16 normals, per session.run"),
            small.clone(),
            1,
            5000,
            1,
        )?);
        cases.push((
            format!("{name}: 16 normals, per plan.run"),
            1,
            5000,
            Box::new(move || small.run(tvec![]).map(drop)),
        ));
    }
    cases.push(runs(
        "ours: 16 normals, 2 threads, per session.run".into(),
        plan(false, "normal", 16, 1)?,
        1,
        5000,
        2,
    )?);
    for (len, size, threads) in
        [(10 << 20, "10 * 2^20", 1), (1 << 24, "2^24", 1), (1 << 24, "2^24", 2)]
    {
        cases.push(runs(
            format!("ours: {size} normals, {threads} threads, per sample"),
            plan(false, "normal", len, 1)?,
            len,
            1,
            threads,
        )?);
    }
    let (plain, seeded) = (plan(false, "normal", 16, 20)?, plan(false, "normal", 16, 20)?);
    cases.push((
        "ours: spawn, per node".into(),
        20,
        1000,
        Box::new(move || plain.spawn().map(|session| drop(black_box(session)))),
    ));
    cases.push((
        "ours: spawn_seeded, per node".into(),
        20,
        1000,
        Box::new(move || seeded.spawn_seeded(1).map(|session| drop(black_box(session)))),
    ));

    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    cases.retain(|(label, ..)| wanted.iter().all(|part| label.contains(part)));

    let mut best = vec![f64::INFINITY; cases.len()];
    for _ in 0..ROUNDS {
        for ((_, per, calls, call), best) in cases.iter_mut().zip(&mut best) {
            call()?;
            let start = Instant::now();
            (0..*calls).try_for_each(|_| call())?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e9 / (*per * *calls) as f64);
        }
    }
    for ((label, ..), ns) in cases.iter().zip(best) {
        println!("{label:50} {ns:9.2} ns");
    }
    Ok(())
}
