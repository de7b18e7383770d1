//! Holds each method and remedy against tract's plain evaluation, on seeded shapes. The values are small whole
//! numbers, so that sums are exact in any order.

use tract_linalg::multithread::{Executor, multithread_tract_scope};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{Gather, MultiBroadcastTo, Slice, TypedConcat};
use tract_nnef::tract_core::ops::cnn::{
    Conv, Deconv, KernelFormat, MaxPool, PaddingSpec, PoolSpec,
};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::fft::{Fft, Stft};
use tract_nnef::tract_core::ops::nn::{
    DataFormat, GroupNorm, LayerNorm, Reduce, Reducer, RmsNorm, Softmax, SoftmaxKind, leaky_relu,
};
use tract_nnef::tract_core::ops::{binary::TypedBinOp, logic, math};

use super::Fast;
use crate::rewrites::optimize;
use crate::schedule::Schedule;
use crate::sealed::Sealed;
use crate::sealing::seal_node;

fn accelerate(model: &mut TypedModel) -> TractResult<()> {
    (0..model.nodes.len()).try_for_each(|id| seal_node(model, id))?;
    optimize(model)
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn list(&mut self, len: usize, options: &[usize]) -> TVec<usize> {
        (0..len).map(|_| self.pick(options)).collect()
    }

    fn tensor(&mut self, shape: &[usize]) -> Tensor {
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|_| self.below(9) as f32 - 4.0).collect();
        Tensor::from_shape(shape, &values).unwrap()
    }
}

/// Checks an op that takes these inputs at run time, and then these constants.
#[track_caller]
fn check(op: impl TypedOp, inputs: &[Tensor], constants: &[Tensor], level: Approximation) {
    let (mut model, mut wires) = (TypedModel::default(), tvec![]);
    for input in inputs {
        wires.push(
            model
                .add_source(format!("x{}", wires.len()), input.datum_type().fact(input.shape()))
                .unwrap(),
        );
    }
    for constant in constants {
        wires.push(model.add_const(format!("x{}", wires.len()), constant.clone()).unwrap());
    }
    let label = format!(
        "{op:?} on {:?}",
        Vec::from_iter(inputs.iter().chain(constants).map(Tensor::shape))
    );
    model.outputs = model.wire_node("y", op, &wires).unwrap().to_vec();
    let values = || inputs.iter().map(|input| input.clone().into_tvalue()).collect::<TVec<_>>();
    let expected = model.clone().into_runnable().unwrap().run(values()).unwrap();
    accelerate(&mut model).unwrap();
    let last = model.node(model.outputs[0].node);
    let is_mended = last.op_as::<Sealed>().is_some_and(|op| op.mended.has_remedy());
    assert!(last.op_is::<Fast>() || is_mended && constants.is_empty(), "{label} is left to tract");
    let plan = model.into_runnable().unwrap();
    // The second run finds packed constants, and inputs that it may not change in place.
    let kept = values();
    for (threads, inputs) in [(1, values()), (3, kept.clone())] {
        let run = || Schedule::new(&plan).run(&mut plan.spawn()?, inputs);
        let got = multithread_tract_scope(Executor::multithread(threads), run).expect(&label);
        got[0].close_enough(&expected[0], level).expect(&label);
    }
    assert_eq!(kept, values());
}

#[test]
fn convolutions_of_any_geometry() {
    let mut dice = Dice(1);
    for case in 0..300 {
        // A few long ones have several strips.
        let (is_long, is_transposed) = (case % 25 < 2, case % 2 == 1);
        let rank = if is_long { 1 + case / 25 % 2 } else { dice.pick(&[1, 1, 2, 2, 3]) };
        let format =
            dice.pick(&[DataFormat::NCHW, DataFormat::NCHW, DataFormat::NHWC, DataFormat::CHW]);
        let groups = if is_long || is_transposed && format != DataFormat::NCHW {
            1
        } else {
            dice.pick(&[1, 1, 2, 3])
        };
        let (inputs, outputs) =
            (if is_long { 24 } else { dice.pick(&[1, 2, 5]) }, dice.pick(&[1, 3, 8]));
        let (taps, strides) = (dice.list(rank, &[1, 2, 3, 4]), dice.list(rank, &[1, 1, 2, 3]));
        let dilations = dice.list(rank, &[1, 1, 2, 7]);
        let (before, after) = (dice.list(rank, &[0, 0, 1, 3]), dice.list(rank, &[0, 1, 2]));
        let shortest = |axis: usize| {
            if is_transposed {
                1 + before[axis] + after[axis]
            } else {
                ((taps[axis] - 1) * dilations[axis] + 1)
                    .saturating_sub(before[axis] + after[axis])
                    .max(1)
            }
        };
        let extra = |dice: &mut Dice| {
            if is_long { [5000, 70][rank - 1] } else { dice.pick(&[0, 0, 1, 6, 40 / rank / rank]) }
        };
        let lens: TVec<usize> = (0..rank).map(|axis| shortest(axis) + extra(&mut dice)).collect();
        let padding = if !is_transposed && dice.below(5) == 0 {
            PaddingSpec::SameUpper
        } else {
            PaddingSpec::Explicit(before, after)
        };
        let images = if is_long { 1 } else { dice.pick(&[1, 2]) };
        let x = dice.tensor(&format.from_n_c_hw(images, groups * inputs, lens).unwrap().shape);
        let constants = [
            dice.tensor(&[&[groups * outputs, inputs], &taps[..]].concat()),
            dice.tensor(&[groups * outputs]),
        ];
        let added = strides.iter().map(|&stride| dice.below(stride)).collect();
        let spec = PoolSpec::new(
            format,
            taps,
            padding,
            Some(dilations),
            Some(strides),
            groups * inputs,
            groups * outputs,
        );
        let operands = [&[x], &constants[..]].concat();
        let (given, constants) = operands.split_at(if case % 3 == 0 { 3 } else { 1 });
        match is_transposed {
            true => check(
                Deconv::new(spec, KernelFormat::OIHW, added, groups),
                given,
                constants,
                Approximation::Exact,
            ),
            false => check(
                Conv::new(spec, KernelFormat::OIHW, groups, None),
                given,
                constants,
                Approximation::Exact,
            ),
        }
    }
}

#[test]
fn convolutions_of_many_channels() {
    let mut dice = Dice(6);
    for (groups, outputs, side, stride) in [(1, 128, 5, 1), (2, 78, 9, 2), (1, 16, 31, 1)] {
        let spec = PoolSpec::new(
            DataFormat::NCHW,
            tvec![3, 3],
            PaddingSpec::SameUpper,
            None,
            Some(tvec![stride; 2]),
            90 * groups,
            outputs * groups,
        );
        let constants =
            [dice.tensor(&[outputs * groups, 90, 3, 3]), dice.tensor(&[outputs * groups])];
        let x = dice.tensor(&[1, 90 * groups, side, side]);
        check(
            Conv::new(spec, KernelFormat::OIHW, groups, None),
            &[x],
            &constants,
            Approximation::Exact,
        );
    }
}

#[test]
fn products_in_any_layout() {
    let mut dice = Dice(2);
    let formulas = [
        "mk,kn->mn",
        "mk,nk->nm",
        "km,kn->mn",
        "bmk,kn->bmn",
        "bmk,bnk->bmn",
        "bmhk,bnhk->bhmn",
        "bkhm,nk->bnhm",
        "mk,k->m",
        "bmk,bkn->mnb",
        "mbk,khn->bhmn",
        "bm,bn->bmn",
    ];
    for case in 0..300 {
        let formula = formulas[case % formulas.len()];
        let (sizes, small): (&[usize], _) =
            (if case < 10 { &[110] } else { &[2, 3, 7, 16, 17, 33] }, [2, 3]);
        let lens = [
            dice.pick(sizes),
            dice.pick(sizes),
            dice.pick(sizes),
            dice.pick(&small),
            dice.pick(&small),
        ];
        let mut operand = |slot: usize| {
            let axes = formula.split([',', '-']).nth(slot).unwrap().chars();
            dice.tensor(&Vec::from_iter(axes.map(|axis| lens["mknbh".find(axis).unwrap()])))
        };
        let operands = [operand(0), operand(1)];
        let (given, constants) = operands.split_at(2 - case / formulas.len() % 2);
        check(
            EinSum::new(formula.parse().unwrap(), DatumType::F32),
            given,
            constants,
            Approximation::Exact,
        );
    }
}

#[test]
fn elementwise_ops_with_any_broadcast() {
    let mut dice = Dice(3);
    for case in 0..200 {
        let shape =
            if case < 8 { tvec![3, 300, 301] } else { dice.list(case % 5, &[0, 1, 2, 3, 5, 19]) };
        let mut operand = || {
            let own: Vec<_> = shape.iter().map(|&len| dice.pick(&[len, len, 1])).collect();
            dice.tensor(&own)
        };
        let (a, b, flags) =
            (operand(), operand(), operand().cast_to::<bool>().unwrap().into_owned());
        let comparisons = [logic::comp_lt(), logic::comp_gte()].map(|op| TypedBinOp(op, None));
        for op in [math::add(), math::sub(), math::mul(), math::min(), math::max()]
            .into_iter()
            .chain(comparisons)
        {
            check(op, &[a.clone(), b.clone()], &[], Approximation::Exact);
        }
        let wholes = [&a, &b].map(|floats| floats.cast_to::<i32>().unwrap().into_owned());
        check(math::add(), &wholes, &[], Approximation::Exact);
        check(logic::Iff, &[flags, a, b], &[], Approximation::Exact);
    }
}

#[test]
fn rows_and_layouts() {
    let mut dice = Dice(4);
    for case in 0..100 {
        let shape = if case == 0 { tvec![2, 4, 19_001] } else { dice.list(3, &[2, 4, 6, 18]) };
        let (x, axis) = ([dice.tensor(&shape)], dice.below(3));
        let some_axes: TVec<usize> =
            (0..3).filter(|&own| own == axis || dice.below(2) == 0).collect();
        for reducer in [Reducer::Sum, Reducer::Max, Reducer::Min] {
            check(Reduce::new(some_axes.clone(), reducer), &x, &[], Approximation::Exact);
        }
        for reducer in [Reducer::Mean, Reducer::MeanOfSquares] {
            check(Reduce::new(some_axes.clone(), reducer), &x, &[], Approximation::Approximate);
        }
        let logs = Softmax {
            axes: some_axes.clone(),
            kind: SoftmaxKind::LogSoftmax,
            ..Softmax::default()
        };
        check(logs, &x, &[], Approximation::Approximate);
        check(
            Softmax { axes: some_axes, ..Softmax::default() },
            &x,
            &[],
            Approximation::Approximate,
        );
        let norm =
            GroupNorm { axis: 1, groups: 2, reduced_axes: tvec![2], eps: rctensor0(1e-5f32) };
        check(norm, &x, &[], Approximation::Approximate);
        check(AxisOp::Move(axis, (axis + 1 + dice.below(2)) % 3), &x, &[], Approximation::Exact);
        check(LayerNorm { axis, eps: rctensor0(1e-5f32) }, &x, &[], Approximation::Approximate);
        check(RmsNorm { axis, eps: rctensor0(1e-5f32) }, &x, &[], Approximation::Approximate);
        check(Slice::new(axis, 1, shape[axis] - dice.below(2)), &x, &[], Approximation::Exact);
        let mut other = shape.clone();
        other[axis] = dice.below(2);
        let parts = [x[0].clone(), dice.tensor(&other), dice.tensor(&shape)];
        check(TypedConcat::new(axis), &parts, &[], Approximation::Exact);
        other[axis] = 1;
        check(
            MultiBroadcastTo::new(shape.clone().into()),
            &[dice.tensor(&other)],
            &[],
            Approximation::Exact,
        );
        let halves = AxisOp::Reshape(
            axis,
            tvec![shape[axis].into()],
            tvec![2.into(), (shape[axis] / 2).into()],
        );
        check(halves, &x, &[], Approximation::Exact);
        check(Gather::new(axis), &x, &[tensor2(&[[1i64, -1], [0, -2]])], Approximation::Exact);
    }
}

#[test]
fn maxima_in_any_window() {
    let mut dice = Dice(7);
    for case in 0..200 {
        let (rank, format) = (
            dice.pick(&[1, 2, 2, 3]),
            dice.pick(&[DataFormat::NCHW, DataFormat::NHWC, DataFormat::CHW]),
        );
        let (taps, dilations) = (dice.list(rank, &[1, 2, 2, 3]), dice.list(rank, &[1, 1, 2]));
        // No window holds padding alone, where tract gives the lowest finite number.
        let mut pads = || taps.iter().map(|&taps| dice.below(taps)).collect();
        let padding = PaddingSpec::Explicit(pads(), pads());
        let strides = dice.list(rank, &[1, 2, 2, 3]);
        let lens = dice.list(rank, if rank == 3 { &[5, 6, 9] } else { &[5, 6, 37, 128] });
        let x = dice.tensor(&format.from_n_c_hw(2, 3, lens).unwrap().shape);
        let x = if case % 4 == 0 { x.cast_to::<f64>().unwrap().into_owned() } else { x };
        let pool_spec = PoolSpec::new(format, taps, padding, Some(dilations), Some(strides), 3, 3);
        check(MaxPool { pool_spec, with_index_outputs: None }, &[x], &[], Approximation::Exact);
    }
}

#[test]
fn spectra_along_any_axis() {
    let mut dice = Dice(8);
    for case in 0..40 {
        let (shape, axis) = ([&dice.list(3, &[1, 2, 9, 67])[..], &[2]].concat(), dice.below(3));
        let x = [dice.tensor(&shape).cast_to::<f64>().unwrap().into_owned()];
        check(Fft { axis, inverse: case % 2 == 0 }, &x, &[], Approximation::Close);
        let (frame, stride) = (1 + dice.below(shape[axis]), 1 + dice.below(9));
        let window = dice.tensor(&[frame.div_ceil(2)]).cast_to::<f64>().unwrap().into_owned();
        check(
            Stft { axis, frame, stride, window: (case % 2 == 0).then(|| window.into()) },
            &x,
            &[],
            Approximation::Close,
        );
    }
}

#[test]
fn a_convolution_takes_in_a_leaky_relu_that_others_read_too() -> TractResult<()> {
    let (mut dice, mut model) = (Dice(5), TypedModel::default());
    let x =
        model.add_source("x", f32::fact([1.to_dim(), 3.into(), model.symbols.sym("T").into()]))?;
    let leaky = model.wire_node("leaky", leaky_relu(0.25), &[x])?[0];
    let constants =
        [model.add_const("w", dice.tensor(&[3, 3, 5]))?, model.add_const("b", dice.tensor(&[3]))?];
    let spec = PoolSpec::new(DataFormat::NCHW, tvec![5], PaddingSpec::SameUpper, None, None, 3, 3);
    let y = model.wire_node(
        "y",
        Conv::new(spec, KernelFormat::OIHW, 1, None),
        &[leaky, constants[0], constants[1]],
    )?[0];
    model.outputs = vec![y, leaky];
    let plain = model.clone().into_runnable()?;
    accelerate(&mut model)?;
    assert_eq!(model.node(model.outputs[0].node).inputs, model.inputs);
    let fast = model.into_runnable()?;
    for len in [1, 50, 20_000] {
        let x = dice.tensor(&[1, 3, len]).into_tvalue();
        assert_eq!(fast.run(tvec![x.clone()])?, plain.run(tvec![x])?);
    }
    Ok(())
}

#[test]
fn a_convolution_takes_in_a_residual() -> TractResult<()> {
    let mut dice = Dice(9);
    // Lines in several strips, short rows, interleaved channels, phases, packed weights, and Winograd's way.
    for (format, channels, lens, stride, is_transposed) in [
        (DataFormat::NCHW, 5, &[20_003][..], 1, false),
        (DataFormat::NCHW, 3, &[7, 9], 1, false),
        (DataFormat::NHWC, 3, &[7, 9], 2, false),
        (DataFormat::NCHW, 4, &[50], 3, true),
        (DataFormat::NCHW, 64, &[9, 11], 2, false),
        (DataFormat::NCHW, 64, &[9, 35], 1, false),
    ] {
        let (mut model, rank) = (TypedModel::default(), lens.len());
        let (padding, strides) =
            (PaddingSpec::Explicit(tvec![1; rank], tvec![1; rank]), Some(tvec![stride; rank]));
        let spec =
            PoolSpec::new(format, tvec![3; rank], padding, None, strides, channels, channels);
        let op: Box<dyn TypedOp> = match is_transposed {
            true => Deconv::new(spec, KernelFormat::OIHW, tvec![0; rank], 1).into(),
            false => Conv::new(spec, KernelFormat::OIHW, 1, None).into(),
        };
        // Winograd's way takes no weights with many zeros, and leaves an image with a huge value to the direct one.
        let mut weights = dice.tensor(&[&[channels; 2], &[3; 2][..rank]].concat());
        weights.try_as_plain_ram_mut()?.as_slice_mut::<f32>()?.iter_mut().for_each(|w| *w += 5.0);
        let mut x = dice.tensor(&format.from_n_c_hw(3, channels, lens)?.shape);
        let middle = x.len() / 2;
        x.try_as_plain_ram_mut()?.as_slice_mut::<f32>()?[middle] = 2f32.powi(60);
        let operands = [
            model.add_source("x", f32::fact(x.shape()))?,
            model.add_const("w", weights)?,
            model.add_const("b", dice.tensor(&[channels]))?,
        ];
        let sums = model.wire_node("sums", op, &operands)?[0];
        let residual = dice.tensor(model.outlet_fact(sums)?.shape.as_concrete().unwrap());
        let added = model.add_source("residual", f32::fact(residual.shape()))?;
        let terms = if stride == 1 { [sums, added] } else { [added, sums] };
        model.outputs = model.wire_node("y", math::add(), &terms)?.to_vec();
        let inputs = tvec![x.into_tvalue(), residual.into_tvalue()];
        let expected = model.clone().into_runnable()?.run(inputs.clone())?;
        accelerate(&mut model)?;
        assert_eq!(model.node(model.outputs[0].node).inputs, model.inputs);
        let plan = model.into_runnable()?;
        for threads in [1, 3] {
            let run = || plan.run(inputs.clone());
            assert!(multithread_tract_scope(Executor::multithread(threads), run)? == expected);
        }
    }
    Ok(())
}
