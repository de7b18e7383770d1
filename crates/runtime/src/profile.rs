//! Where the time of some requests went.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};
use tract_nnef::internal::*;
use tract_random_engine::profile::{Event, Recording, Shapes};

/// The time that each node took, in the requests that were [given it](crate::Request::profile). A clone
/// shares the record.
///
/// It prints as two tables, by op and by node, in which an If or a Loop counts without its bodies.
/// A node has its name in the file, and the op that runs after optimisation.
#[derive(Debug, Clone, Default)]
pub struct Profile(pub(crate) Arc<Recording>);

impl Profile {
    /// An empty profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its first million events as a Chrome trace, in the form that ONNX Runtime writes.
    pub fn to_json(&self) -> String {
        let events =
            Vec::from_iter(self.0.log().events.iter().map(|event| traced(event).to_string()));
        format!("[\n{}\n]\n", events.join(",\n"))
    }
}

fn traced(event: &Event) -> Value {
    let tensors = |shapes: &Shapes| {
        Value::from_iter(shapes.iter().map(|(datum_type, shape)| {
            let name = match format!("{:?}", datum_type.unquantized()).to_lowercase() {
                name if name == "f32" => "float".into(),
                name if name == "f64" => "double".into(),
                name if name == "tdim" => "int64".into(),
                name => match name.split_at(1) {
                    ("f", bits) => format!("float{bits}"),
                    ("i", bits) => format!("int{bits}"),
                    ("u", bits) => format!("uint{bits}"),
                    _ => name,
                },
            };
            json!({ name: shape[..] })
        }))
    };
    let (category, name, args) = match &event.node {
        Some((name, op)) => {
            let args = json!({
                "op_name": op,
                "provider": "CPUExecutionProvider",
                "input_type_shape": tensors(&event.inputs),
                "output_type_shape": tensors(&event.outputs),
            });
            ("Node", format!("{name}_kernel_time"), args)
        }
        None => ("Session", "model_run".into(), json!({})),
    };
    // Both ends are rounded, so that a body's events stay within their node's.
    let [start, end] =
        [event.start, event.start + event.duration].map(|time| time.as_micros() as u64);
    json!({
        "cat": category, "name": name, "ph": "X", "ts": start, "dur": end - start,
        "pid": std::process::id(), "tid": event.thread, "args": args,
    })
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SLOWEST: usize = 30;
        let [mut ops, mut nodes] = [(); 2].map(|()| BTreeMap::<String, (usize, Duration)>::new());
        for ((name, op), &(calls, time)) in &self.0.log().totals {
            nodes.insert(format!("{name:?} ({op})"), (calls, time));
            let total = ops.entry(op.to_string()).or_default();
            *total = (total.0 + calls, total.1 + time);
        }
        let all = ops.values().map(|(_, time)| time).sum::<Duration>().max(Duration::from_nanos(1));
        for (heading, rows) in [("op", ops), ("node", nodes)] {
            writeln!(f, "{:>10} {:>6} {:>8}  {heading}", "ms", "share", "calls")?;
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
            if rows.len() > SLOWEST + 1 {
                let rest = rows.split_off(SLOWEST);
                let sums = rest
                    .iter()
                    .fold((0, Duration::ZERO), |sums, (_, own)| (sums.0 + own.0, sums.1 + own.1));
                rows.push((format!("{} others", rest.len()), sums));
            }
            for (label, (calls, time)) in rows {
                let (ms, share) = (time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(all));
                writeln!(f, "{ms:10.3} {share:5.1}% {calls:8}  {label}")?;
            }
        }
        Ok(())
    }
}
