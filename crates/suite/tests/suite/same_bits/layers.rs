//! A layer for each kind of kernel. Their lengths fill several vectors of any width, and leave a rest.

use tract_random::{RandomTensor, distributions};

use tract_random_suite::proto::Node;
use tract_random_suite::*;

/// A name, a graph, and its inputs.
pub type Case = (String, Graph, Vec<Tensor>);

enum Operand {
    /// Normal values of this shape, as an input or as weights.
    Input(&'static [usize]),
    Weights(&'static [usize]),
    /// An input with values of every size, and the special ones.
    Extremes,
    Bytes(&'static [usize]),
    Constant(Tensor),
}

use Operand::*;

const FUNCTIONS: &str = "Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Erf Softplus Mish Gelu
    HardSwish Sqrt Reciprocal Relu LeakyRelu";
const ROWS: &[usize] = &[3, 37, 83];
const IMAGE: &[usize] = &[1, 6, 9, 21];

fn op(op_type: &str) -> Node {
    node(op_type, &[], &["y"])
}

fn list(values: &[i64]) -> Operand {
    Constant(tensor1(values))
}

fn layers() -> Vec<(&'static str, Node, Vec<Operand>)> {
    let einsum = |equation| op("Einsum").text("equation", equation);
    let padded = |op_type| op(op_type).ints("pads", &[1; 4]);
    let pool = |op_type| op(op_type).ints("kernel_shape", &[2, 2]);
    let mut layers = vec![
        ("power", op("Pow"), vec![Extremes, Extremes]),
        ("quotient", op("Div"), vec![Extremes, Extremes]),
        ("sum of rows", op("ReduceSum"), vec![Input(ROWS), list(&[2])]),
        ("sum of columns", op("ReduceSum"), vec![Input(ROWS), list(&[1])]),
        ("mean of outer axes", op("ReduceMean"), vec![Input(ROWS), list(&[0, 2])]),
        ("log of a sum", op("ReduceLogSumExp"), vec![Input(ROWS), list(&[2])]),
        ("running sum", op("CumSum"), vec![Input(ROWS), Constant(tensor0(2i64))]),
        ("softmax of rows", op("Softmax"), vec![Input(ROWS)]),
        ("softmax of columns", op("Softmax").int("axis", 1), vec![Input(ROWS)]),
        ("log softmax", op("LogSoftmax"), vec![Input(ROWS)]),
        ("layer norm", op("LayerNormalization"), vec![Input(ROWS), Weights(&[83])]),
        (
            "instance norm",
            op("InstanceNormalization"),
            vec![Input(IMAGE), Weights(&[6]), Weights(&[6])],
        ),
        ("response norm", op("LRN").int("size", 3), vec![Input(IMAGE)]),
        ("linear", op("Gemm"), vec![Input(&[7, 83]), Weights(&[83, 70]), Weights(&[70])]),
        ("linear of one row", op("MatMul"), vec![Input(&[1, 83]), Weights(&[83, 70])]),
        ("product of inputs", op("MatMul"), vec![Input(&[2, 5, 83]), Input(&[2, 83, 19])]),
        ("outer product", op("MatMul"), vec![Input(&[5, 1]), Weights(&[1, 37])]),
        ("two summed axes", einsum("bhd,dmh->bm"), vec![Input(&[3, 5, 19]), Weights(&[19, 21, 5])]),
        ("convolution", padded("Conv"), vec![Input(IMAGE), Weights(&[7, 6, 3, 3]), Weights(&[7])]),
        (
            "convolution of inputs",
            padded("Conv"),
            vec![Input(IMAGE), Input(&[7, 6, 3, 3]), Input(&[7])],
        ),
        (
            "depthwise convolution",
            padded("Conv").int("group", 6),
            vec![Input(IMAGE), Weights(&[6, 1, 3, 3])],
        ),
        ("wide convolution", padded("Conv"), vec![Input(&[1, 58, 4, 5]), Weights(&[16, 58, 3, 3])]),
        (
            "transposed convolution",
            op("ConvTranspose").ints("strides", &[1, 2]).ints("dilations", &[2, 3]),
            vec![Input(IMAGE), Weights(&[6, 2, 2, 3])],
        ),
        ("largest of squares", pool("MaxPool"), vec![Extremes]),
        ("mean of squares", pool("AveragePool"), vec![Input(IMAGE)]),
        ("grid sample", op("GridSample"), vec![Input(IMAGE), Input(&[1, 3, 19, 2])]),
        ("spectrum", op("DFT"), vec![Input(&[3, 60, 2])]),
        ("spectrum of a prime length", op("DFT"), vec![Input(&[1, 67, 1])]),
        (
            "short spectra",
            op("STFT"),
            vec![Input(&[1, 83, 1]), Constant(tensor0(5i64)), Weights(&[20])],
        ),
        (
            "lstm",
            op("LSTM").int("hidden_size", 19),
            vec![Input(&[3, 2, 21]), Weights(&[1, 76, 21]), Weights(&[1, 76, 19])],
        ),
        (
            "gru",
            op("GRU").int("hidden_size", 19).int("linear_before_reset", 1),
            vec![Input(&[3, 2, 21]), Weights(&[1, 57, 21]), Weights(&[1, 57, 19])],
        ),
    ];
    layers.extend(FUNCTIONS.split_whitespace().map(|name| (name, op(name), vec![Extremes])));
    layers
}

/// The layers that have no form for `f64`.
fn narrow_layers() -> Vec<(&'static str, Node, Vec<Operand>)> {
    let microsoft = |op_type| op(op_type).in_domain("com.microsoft");
    let blocks = |accuracy| {
        let node = microsoft("MatMulNBits").int("K", 96).int("N", 37).int("block_size", 32);
        (
            node.int("accuracy_level", accuracy),
            vec![Input(&[5, 96]), Bytes(&[37, 3, 16]), Weights(&[111])],
        )
    };
    let ((in_floats, operands), (in_bytes, same_operands)) = (blocks(0), blocks(4));
    let heads = || Input(&[1, 19, 42]);
    vec![
        ("4 bits", in_floats, operands),
        ("4 bits on rounded inputs", in_bytes, same_operands),
        (
            "attention",
            microsoft("MultiHeadAttention").int("num_heads", 2),
            vec![heads(), heads(), heads()],
        ),
    ]
}

/// Layers that quantise an `f32` input themselves.
fn quantised_layers() -> Vec<(&'static str, Node, Vec<Operand>)> {
    let product = op("DynamicQuantizeMatMul").in_domain("com.microsoft");
    vec![(
        "linear in bytes",
        product,
        vec![Input(&[7, 83]), Bytes(&[83, 37]), Weights(&[37]), Bytes(&[37])],
    )]
}

fn extremes(seed: u64) -> Tensor {
    const SPECIAL: [f64; 10] =
        [0.0, -0.0, -0.0, 1.0, -1.0, 1e-42, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e30];
    let heavy =
        Tensor::random(&[391], &distributions::student_t(0.4).unwrap(), DatumType::F64, seed);
    let mut values = reals(&heavy.unwrap());
    values[seed as usize..][..10].copy_from_slice(&SPECIAL);
    values[23..][..10].copy_from_slice(&SPECIAL.map(|value| -value));
    Tensor::from_shape(&[1, 1, 17, 23], &values).unwrap()
}

/// Every layer, on floats of this type.
pub fn cases(datum_type: DatumType) -> Vec<Case> {
    let mut all = layers();
    all.extend(if datum_type == DatumType::F64 { vec![] } else { narrow_layers() });
    all.extend(if datum_type == F32 { quantised_layers() } else { vec![] });
    let case = |(name, mut node, operands): (&str, Node, Vec<Operand>)| {
        node.0.input = (0..operands.len()).map(|slot| format!("x{slot}")).collect();
        let (mut graph, mut inputs) = (Graph::of(node), Vec::new());
        for (seed, operand) in (0..).zip(operands) {
            let draw = |shape, sampler: Result<_, _>, it| {
                Tensor::random(shape, &sampler.unwrap(), it, seed).unwrap()
            };
            let (name, is_input) = (format!("x{seed}"), matches!(operand, Input(_) | Extremes));
            let value = match operand {
                Input(shape) | Weights(shape) => {
                    draw(shape, distributions::normal(0.0, 0.5), datum_type)
                }
                Extremes if datum_type == DatumType::F64 => extremes(seed),
                Extremes => extremes(seed)
                    .cast_to::<f32>()
                    .unwrap()
                    .cast_to_dt(datum_type)
                    .unwrap()
                    .into_owned(),
                Bytes(shape) => draw(shape, distributions::integer(0, 256), DatumType::U8),
                Constant(value) => value,
            };
            if is_input {
                let shape = Vec::from_iter(value.shape().iter().map(usize::to_string));
                graph = graph.input(&name, datum_type, &shape.join(","));
                inputs.push(value);
            } else {
                graph = graph.constant(&name, value);
            }
        }
        (name.to_string(), graph, inputs)
    };
    all.into_iter().map(case).collect()
}
