//! Small ONNX models, built in memory.
#![allow(missing_docs, reason = "most items are named after the part of ONNX that they build")]

use prost::Message;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;
use tract_onnx::tract_core::internal::*;

/// ONNX's number for a type.
pub fn code(datum_type: DatumType) -> i64 {
    use DatumType::*;
    let numbered = [
        (F32, 1),
        (U8, 2),
        (I8, 3),
        (U16, 4),
        (I16, 5),
        (I32, 6),
        (I64, 7),
        (Bool, 9),
        (F16, 10),
        (F64, 11),
        (U32, 12),
        (U64, 13),
    ];
    numbered.into_iter().find(|(known, _)| *known == datum_type).unwrap().1
}

#[derive(Clone)]
pub struct Node(pub NodeProto);

/// An unnamed node.
pub fn node(op_type: &str, inputs: &[&str], outputs: &[&str]) -> Node {
    let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    Node(NodeProto {
        op_type: op_type.into(),
        input: owned(inputs),
        output: owned(outputs),
        ..Default::default()
    })
}

impl Node {
    fn with(mut self, name: &str, kind: AttributeType, attribute: AttributeProto) -> Self {
        self.0.attribute.push(AttributeProto {
            name: name.into(),
            r#type: kind as i32,
            ..attribute
        });
        self
    }

    pub fn float(self, name: &str, f: f32) -> Self {
        self.with(name, AttributeType::Float, AttributeProto { f, ..Default::default() })
    }

    pub fn int(self, name: &str, i: i64) -> Self {
        self.with(name, AttributeType::Int, AttributeProto { i, ..Default::default() })
    }

    pub fn ints(self, name: &str, ints: &[i64]) -> Self {
        self.with(
            name,
            AttributeType::Ints,
            AttributeProto { ints: ints.into(), ..Default::default() },
        )
    }

    pub fn text(self, name: &str, text: &str) -> Self {
        self.with(
            name,
            AttributeType::String,
            AttributeProto { s: text.into(), ..Default::default() },
        )
    }

    pub fn graph(self, name: &str, graph: Graph) -> Self {
        self.with(
            name,
            AttributeType::Graph,
            AttributeProto { g: Some(graph.0), ..Default::default() },
        )
    }

    pub fn dtype(self, datum_type: DatumType) -> Self {
        self.int("dtype", code(datum_type))
    }

    pub fn custom(self) -> Self {
        self.in_domain("tract.random")
    }

    pub fn in_domain(self, domain: &str) -> Self {
        Node(NodeProto { domain: domain.into(), ..self.0 })
    }
}

#[derive(Clone)]
pub struct Graph(pub GraphProto);

impl Graph {
    pub fn new(nodes: impl IntoIterator<Item = Node>, outputs: &[&str]) -> Graph {
        let output = outputs
            .iter()
            .map(|name| ValueInfoProto { name: name.to_string(), ..Default::default() })
            .collect();
        Graph(GraphProto {
            node: nodes.into_iter().map(|node| node.0).collect(),
            output,
            ..Default::default()
        })
    }

    /// A graph of one node, with all of its outputs.
    pub fn of(node: Node) -> Graph {
        let outputs = node.0.output.clone();
        Graph::new(
            [node],
            &outputs.iter().map(String::as_str).filter(|name| !name.is_empty()).collect::<Vec<_>>(),
        )
    }

    /// Adds an input, with a shape such as `"N,4"`.
    pub fn input(mut self, name: &str, datum_type: DatumType, shape: &str) -> Self {
        let value = |dim: &str| {
            dim.parse()
                .map_or_else(|_| dimension::Value::DimParam(dim.into()), dimension::Value::DimValue)
        };
        let dim = shape
            .split_terminator(',')
            .map(|dim| Dimension { value: Some(value(dim)), ..Default::default() })
            .collect();
        let tensor = type_proto::Tensor {
            elem_type: code(datum_type) as i32,
            shape: Some(TensorShapeProto { dim }),
        };
        let r#type = Some(TypeProto {
            value: Some(type_proto::Value::TensorType(tensor)),
            ..Default::default()
        });
        self.0.input.push(ValueInfoProto { name: name.into(), r#type, ..Default::default() });
        self
    }

    pub fn constant(mut self, name: &str, value: Tensor) -> Self {
        let (dims, data_type) = (
            value.shape().iter().map(|&dim| dim as i64).collect(),
            code(value.datum_type()) as i32,
        );
        self.0.initializer.push(TensorProto {
            name: name.into(),
            dims,
            data_type,
            raw_data: value.as_bytes().into(),
            ..Default::default()
        });
        self
    }

    pub fn at_opset(&self, version: i64) -> ModelProto {
        let opset_import = vec![OperatorSetIdProto { domain: String::new(), version }];
        ModelProto {
            ir_version: 8,
            opset_import,
            graph: Some(self.0.clone()),
            ..Default::default()
        }
    }

    pub fn write(&self, path: &std::path::Path) {
        std::fs::write(path, self.at_opset(22).encode_to_vec()).unwrap();
    }
}

/// `y` is standard normal noise like the input `x`.
pub fn noise_like(shape: &str) -> Graph {
    Graph::of(node("RandomNormalLike", &["x"], &["y"])).input("x", DatumType::F32, shape)
}

/// A Scan over axis 0 of `x` whose body has the input `step` and gives `body`'s outputs.
pub fn scan(body: Graph, step_shape: &str, output: &str) -> Node {
    node("Scan", &["x"], &[output])
        .int("num_scan_inputs", 1)
        .graph("body", body.input("step", DatumType::F32, step_shape))
}

/// An If on `c`.
pub fn branch(then_node: Node, else_node: Node, output: &str) -> Node {
    node("If", &["c"], &[output])
        .graph("then_branch", Graph::of(then_node))
        .graph("else_branch", Graph::of(else_node))
}

/// A Loop that runs `steps` times. It carries the input `x` as `position`, which `nodes` turn into
/// `next`, and stacks `row`. Its outputs are `end` and `rows`.
pub fn looping(nodes: impl IntoIterator<Item = Node>, shape: &str) -> Graph {
    let nodes = nodes.into_iter().chain([node("Identity", &["go"], &["more"])]);
    let body = Graph::new(nodes, &["more", "next", "row"])
        .input("iteration", DatumType::I64, "")
        .input("go", DatumType::Bool, "")
        .input("position", DatumType::F32, shape);
    Graph::of(node("Loop", &["steps", "", "x"], &["end", "rows"]).graph("body", body))
        .input("steps", DatumType::I64, "")
        .input("x", DatumType::F32, shape)
}

/// A [`looping`] graph that adds the normal noise `row` in each step.
pub fn walk(shape: &str) -> Graph {
    let noise = node("RandomNormalLike", &["position"], &["row"]);
    looping([noise, node("Add", &["position", "row"], &["next"])], shape)
}
