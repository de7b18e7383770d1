//! An attribute is obeyed or refused: one that no rule has read is an error, unless it is listed
//! here.

use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;

use crate::advised;

/// Ops and attributes, each with spaces between them.
type Table = &'static [(&'static str, &'static str)];

/// Attributes that cannot change a result.
const WITHOUT_EFFECT: Table = &[
    // They matter in training alone, which is refused or needs an input.
    ("BatchNormalization", "momentum is_test"),
    ("Dropout", "ratio is_test"),
    ("MatMulBnb4", "training_mode"),
    // They matter for 8-bit floats alone, which are refused.
    ("Cast CastLike QuantizeLinear", "saturate round_mode"),
    // They ask for a precision, and we compute in `f32` or better.
    ("GroupNormalization Range", "stash_type"),
    ("Attention", "softmax_precision"),
    // The result may be sorted even where that is not asked for.
    ("TopK", "sorted"),
    // They matter together with an attribute that is refused.
    ("Attention", "rotary_embedding_dim"),
    // They tune another engine's kernel.
    ("LinearAttention GatedDeltaNet", "chunk_size"),
    // It turns off a check.
    ("RotaryEmbedding MRotaryEmbedding", "is_packed_batching"),
    // The first tensor that is put in tells the type.
    ("SequenceEmpty", "dtype"),
    // They say whether an output is wanted, as the output's name does.
    ("EmbedLayerNormalization", "mask_index_type"),
    ("DecoderMaskedMultiHeadAttention", "output_qk past_present_share_buffer"),
    ("RNN GRU LSTM", "output_sequence"),
];

/// Attributes of which only one value is supported, which is their default.
const AT_DEFAULT: &[(&str, &str, i64)] = &[
    ("BatchNormalization", "spatial", 1),
    ("Attention", "do_rotary", 0),
    ("QAttention", "do_rotary", 0),
    ("Attention", "past_present_share_buffer", 0),
    ("QAttention", "past_present_share_buffer", 0),
    ("GroupQueryAttention", "qk_output", 0),
    ("LinearAttention", "state_window", 0),
    ("CausalConvWithState", "state_window", 0),
    ("CausalConvWithState", "ndim", 1),
    ("GatedDeltaNet", "state_update_capacity", 0),
    ("MoE", "use_sparse_mixer", 0),
    ("QMoE", "use_sparse_mixer", 0),
    ("QMoE", "weights_prepacked", 0),
    ("MatMulBnb4", "transB", 1),
    ("MatMulNBits", "weight_prepacked", 0),
    ("Attention", "left_window_size", -1),
    ("Attention", "right_window_size", -1),
];

/// The attributes that tract's own converters read.
const READ_BY_TRACT: Table = &[
    ("Elu ThresholdedRelu", "alpha"),
    ("HardSigmoid ParametricSoftplus ScaledTanh", "alpha beta"),
    ("Selu", "alpha gamma"),
    ("Shrink", "bias lambd"),
    ("Cast", "to"),
    ("ConstantLike", "dtype shape value"),
    ("GridSample", "align_corners mode padding_mode"),
    ("GroupNormalization", "epsilon num_groups"),
    ("LRN", "alpha beta bias size"),
    ("NonMaxSuppression", "center_point_box"),
    ("Trilu", "upper"),
    ("CategoryMapper", "cats_int64s cats_strings default_int64 default_string"),
    (
        "LinearClassifier",
        "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
    ),
    ("LinearRegressor", "coefficients intercepts post_transform targets"),
    ("Normalizer", "norm"),
    (
        "TreeEnsembleClassifier",
        "base_values class_ids class_nodeids class_treeids class_weights classlabels_int64s \
         classlabels_strings nodes_falsenodeids nodes_featureids nodes_hitrates \
         nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids \
         nodes_truenodeids nodes_values post_transform",
    ),
];

fn lists(table: Table, op: &str, attribute: &str) -> bool {
    let has = |words: &str, word: &str| words.split_whitespace().any(|own| own == word);
    table.iter().any(|(ops, attributes)| has(ops, op) && has(attributes, attribute))
}

/// Whether tract's converter of this op reads the attribute.
pub(crate) fn is_read_by_tract(op: &str, attribute: &str) -> bool {
    lists(READ_BY_TRACT, op, attribute)
}

/// Refuses a node with an attribute that was not read, and that may have an effect.
pub fn refuse_unread(node: &NodeProto, is_read: impl Fn(&str) -> bool) -> TractResult<()> {
    let unread = node.attribute.iter().find(|attribute| {
        let (op, name) = (&*node.op_type, &*attribute.name);
        // The standard leaves names with two underscores to tools, and opset 1 had a hint for
        // reusing memory.
        let is_note = name.starts_with("__") || name == "consumed_inputs";
        !(is_read(name)
            || is_note
            || lists(WITHOUT_EFFECT, op, name)
            || AT_DEFAULT.contains(&(op, name, attribute.i)))
    });
    unread.map_or(Ok(()), |attribute| {
        Err(advised(
            format!("its attribute {:?} is not supported", attribute.name),
            "Export the model without it, or with an older opset",
        ))
    })
}
