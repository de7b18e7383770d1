//! Fourier transforms, their windows, and the overlap-add that inverts a short-time one.

use tract_onnx::tract_core::ops::cnn::{Deconv, KernelFormat, PaddingSpec};
use tract_onnx::tract_core::ops::fft::{Fft, Stft};
use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Computation, Pooling};
use tract_random_engine::dims;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::One;
use super::indexing::gather;
use super::slicing::pad_with_zeros;
use super::{Rules, convolution, pooling};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("DFT", One(dft)),
    ("STFT", One(stft)),
    ("MelWeightMatrix", One(mel_weights)),
    ("Col2Im", One(col2im)),
    ("BlackmanWindow HammingWindow HannWindow", One(cosine_window)),
];

/// A signal whose last axis holds a real and an imaginary part.
fn complex(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    let last = b.rank(x) - 1;
    match b.dim(x, last)?.as_i64() {
        Some(1) => pad_with_zeros(b, x, last, [0.into(), 1.into()]),
        Some(2) => Ok(x),
        _ => bail!("the last axis of its signal must have the fixed length 1 or 2"),
    }
}

/// An axis cut, or filled up with zeros, to this length.
fn with_length(b: &mut Builder, x: OutletId, axis: usize, len: &TDim) -> TractResult<OutletId> {
    let missing = match dims::sub(len, &b.dim(x, axis)?) {
        Some(missing) => missing,
        None => b.plain_length(len.clone())? - b.plain_length(b.dim(x, axis)?)?,
    };
    let x = pad_with_zeros(b, x, axis, [0.into(), missing])?;
    b.fit(x, axis, len)
}

/// A sum of cosines, whose signs alternate.
fn cosine_window(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let terms: TVec<f64> = match call.op() {
        "BlackmanWindow" => tvec![0.42, 0.5, 0.08],
        "HannWindow" => tvec![0.5, 0.5],
        _ if call.opset() < 29 => tvec![25.0 / 46.0, 21.0 / 46.0],
        _ => tvec![call.float("alpha", 0.54)?.into(), call.float("beta", 0.46)?.into()],
    };
    let len = b.length(call.input(0)?)?;
    let period = if call.flag("periodic", true)? { len.clone() } else { len.clone() - 1 };
    let (steps, period) = (b.positions(&len)?, b.dim_as(&period, DatumType::F64)?);
    let turns = b.cast(steps, DatumType::F64).and_then(|steps| b.div(steps, period))?;
    let mut sum = b.scalar(terms[0], DatumType::F64)?;
    for (order, weight) in (1..).zip(&terms[1..]) {
        let angles = b.mul(turns, std::f64::consts::TAU * f64::from(order))?;
        let wave = b.wire(math::cos(), &[angles])?;
        let wave = b.mul(wave, if order % 2 == 1 { -weight } else { *weight })?;
        sum = b.add(sum, wave)?;
    }
    b.cast(sum, call.get("output_datatype")?.unwrap_or(DatumType::F32))
}

/// The triangles that turn a spectrum into mel bands. tract finds their corners with the system's mathematics.
fn mel_weights(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [bands, len, rate, lowest, highest] = call.required()?;
    let (bands, len) = (b.length(bands)?, b.length(len)?);
    let in_mels = |b: &mut Builder, hertz: OutletId| {
        let hertz = b.as_scalar(hertz).and_then(|hertz| b.cast(hertz, DatumType::F64))?;
        let ratio = b.div(hertz, 700.0).and_then(|ratio| b.add(ratio, 1.0))?;
        b.wire(math::ln(), &[ratio])
    };
    // The corners lie evenly on the mel scale, whose unit does not matter here.
    let (lowest, highest, count) = (in_mels(b, lowest)?, in_mels(b, highest)?, bands.clone() + 2);
    let (span, steps) = (b.sub(highest, lowest)?, b.dim_as(&count, DatumType::F64)?);
    let (step, places) = (b.div(span, steps)?, b.positions(&count)?);
    let mels = b.cast(places, DatumType::F64).and_then(|places| b.mul(places, step))?;
    let ratios = b.add(mels, lowest).and_then(|mels| b.wire(math::exp(), &[mels]))?;
    let hertz = b.sub(ratios, 1.0).and_then(|excess| b.mul(excess, 700.0))?;
    let points = b.dim_as(&(len.clone() + 1), DatumType::F64)?;
    let rate = b.as_scalar(rate).and_then(|rate| b.cast(rate, DatumType::F64))?;
    let corners = b.mul(hertz, points).and_then(|scaled| b.div(scaled, rate))?;
    let corners = b.wire(math::floor(), &[corners])?;
    let [start, peak, end] =
        [0, 1, 2].map(|first| b.slice(corners, 0, first, bands.clone() + first));
    let bins = dims::div(&len, &2.into()).context("its dft_length cannot be derived")? + 1;
    let bins = b.positions(&bins).and_then(|bins| b.cast(bins, DatumType::F64))?;
    let (bins, peak) = (b.unsqueeze(bins, &[1])?, peak?);
    let (is_rising, is_peak) = (b.less(bins, peak)?, b.equal(bins, peak)?);
    let foot = b.select(is_rising, start?, end?)?;
    // A side without width falls infinitely, and gives NaN at the peak.
    let (distance, width) = (b.sub(bins, peak)?, b.sub(foot, peak)?);
    let fall = b.div(distance, width).and_then(|fall| b.wire(math::abs(), &[fall]))?;
    let one = b.scalar(1.0, DatumType::F64)?;
    let sides = b.sub(one, fall).and_then(|height| b.max(height, 0.0))?;
    let weights = b.select(is_peak, one, sides)?;
    b.cast(weights, call.get("output_datatype")?.unwrap_or(DatumType::F32))
}

fn dft(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, rank) = (call.input(0)?, b.rank(call.input(0)?));
    let axis = match call.optional(2) {
        Some(axis) => b.whole(axis, "axis")?,
        None => call.int("axis", if call.opset() < 20 { 1 } else { -2 })?,
    };
    let (axis, inverse, onesided) =
        (resolve_axis(axis, rank)?, call.flag("inverse", false)?, call.flag("onesided", false)?);
    ensure!(
        axis + 1 < rank,
        "the last axis holds the real and imaginary parts, and cannot be transformed"
    );
    let (x, given) = (complex(b, x)?, b.dim(x, axis)?);
    let len = match call.optional(1) {
        Some(len) => b.length(len)?,
        None if inverse && onesided => b.plain_length((given - 1) * 2)?,
        None => given,
    };
    let len = if dims::div(&len, &2.into()).is_some() { len } else { b.plain_length(len)? };
    let bins = dims::div(&len, &2.into()).context("its length cannot be derived")? + 1;
    let x = if inverse && onesided {
        with_mirror_image(b, x, axis, &bins, &len)
    } else {
        with_length(b, x, axis, &len)
    }?;
    let mut y = b.wire(Fft { axis, inverse }, &[x])?;
    if inverse {
        let count = b.dim_as(&len, b.datum_type(y))?;
        y = b.div(y, count)?;
    }
    match (onesided, inverse) {
        (true, true) => b.slice(y, rank - 1, 0, 1),
        (true, false) => b.slice(y, axis, 0, bins),
        (false, _) => Ok(y),
    }
}

/// The whole spectrum of a real signal, from its first half.
fn with_mirror_image(
    b: &mut Builder,
    half: OutletId,
    axis: usize,
    bins: &TDim,
    len: &TDim,
) -> TractResult<OutletId> {
    let half = with_length(b, half, axis, bins)?;
    let repeated =
        b.slice(half, axis, 1, dims::div_ceil(len, 2).context("its length cannot be derived")?)?;
    let mirrored = b.flip(repeated, axis)?;
    let signs = b.constant(tensor1(&[1f32, -1.0]).cast_to_dt(b.datum_type(half))?.into_owned())?;
    let conjugate = b.mul(mirrored, signs)?;
    let whole = b.concat(&[half, conjugate], axis)?;
    b.fit(whole, axis, len)
}

fn stft(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [mut x, step] = call.required()?;
    // PyTorch leaves the axis of real and imaginary parts out.
    if b.rank(x) == 2 {
        x = b.unsqueeze(x, &[2])?;
    }
    ensure!(b.rank(x) == 3, "its signal must have rank 2 or 3");
    let (x, window) = (complex(b, x)?, call.optional(2));
    let stride = usize::try_from(b.whole(step, "frame_step")?)
        .ok()
        .filter(|&stride| stride > 0)
        .context("its frame_step must be positive")?;
    let frame = match (call.optional(3), window) {
        (Some(len), _) => b.length(len)?,
        (None, Some(window)) => b.dim(window, 0)?,
        (None, None) => b.dim(x, 1)?,
    };
    let window =
        window.map(|window| b.fit_shape(window, std::slice::from_ref(&frame))).transpose()?;
    ensure!(frame.as_i64().is_none_or(|frame| frame > 0), "its frame_length must be positive");
    // A signal that is shorter than a frame is refused here, before tract's op would panic.
    let len = b.dim(x, 1)?;
    let x = b.fit(x, 1, dims::max(&len, &frame)).context("its signal is shorter than a frame")?;
    let x = b.fit(x, 1, &len)?;

    let spectra = match (frame.as_usize(), window.map(|window| b.konst(window))) {
        (Some(frame), constant @ (None | Some(Some(_)))) => {
            b.wire(Stft { axis: 1, frame, stride, window: constant.flatten() }, &[x])?
        }
        _ => {
            let bounds = [0.into(), len.clone() - &frame + 1, stride.into()];
            let [first, end, step] = bounds.map(|bound| b.dim_as(&bound, DatumType::I64));
            let frames = dims::div(&(len - &frame), &stride.into()).map(|later| later + 1);
            let starts = b.compute(Computation::Range, &[first?, end?, step?], [frames])?;
            let (starts, offsets) = (b.unsqueeze(starts, &[1])?, b.positions(&frame)?);
            let samples = b.add(starts, offsets)?;
            let mut frames = gather(b, x, samples, 1)?;
            if let Some(window) = window {
                frames = b.unsqueeze(window, &[1]).and_then(|window| b.mul(frames, window))?;
            }
            b.wire(Fft { axis: 2, inverse: false }, &[frames])?
        }
    };
    if call.flag("onesided", true)? { b.slice(spectra, 2, 0, frame / 2 + 1) } else { Ok(spectra) }
}

/// A transposed convolution whose weights put each element of a block in its place.
fn col2im(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    const LARGEST_BLOCK: usize = 4096;
    let [columns, image, block] = call.required()?;
    let block: Vec<usize> = b
        .wholes(block, "block_shape")?
        .into_iter()
        .map(usize::try_from)
        .collect::<Result<_, _>>()?;
    let (rank, window) = (block.len(), pooling::window(call, Pooling::Sum, block.clone())?);
    let size = block
        .iter()
        .try_fold(1usize, |size, &len| size.checked_mul(len))
        .filter(|&size| size <= LARGEST_BLOCK);
    let size =
        size.with_context(|| format!("its blocks have more than {LARGEST_BLOCK} elements"))?;
    ensure!(
        b.rank(columns) == 3 && b.list(image, "image_shape")?.len() == rank,
        "its inputs' ranks do not match"
    );

    let (mut lengths, mut counts) = (Vec::new(), Vec::new());
    for (axis, known) in b.list(image, "image_shape")?.into_iter().enumerate() {
        let len = known
            .map_or_else(|| b.slice(image, 0, axis, axis + 1).and_then(|len| b.length(len)), Ok)?;
        let padded = len.clone() + window.pads[axis] + window.pads[axis + rank];
        counts.push((padded + 1 - window.span(axis)).div_ceil(window.strides[axis] as u64));
        lengths.push(len);
    }
    let (batch, channels) = (b.dim(columns, 0)?, b.dim(columns, 1)? / size);
    let planes =
        b.reshape(columns, &[&[batch.clone() * &channels, size.into()], &counts[..]].concat())?;
    let identity = tract_ndarray::Array2::<f32>::eye(size)
        .into_tensor()
        .cast_to_dt(b.datum_type(columns))?
        .into_owned();
    let (weights, zero) = (
        b.constant(identity.into_shape(&[&[1, size], &block[..]].concat())?)?,
        b.scalar(0.0, b.datum_type(columns))?,
    );
    let spec = convolution::spec(
        &window,
        PaddingSpec::Explicit(window.pads[..rank].into(), tvec![0; rank]),
        [size, 1],
    );
    let mut y =
        b.wire(Deconv::new(spec, KernelFormat::OIHW, tvec![0; rank], 1), &[planes, weights, zero])?;
    for (axis, len) in lengths.iter().enumerate() {
        y = with_length(b, y, axis + 2, len)?;
    }
    b.reshape(y, &[&[batch, channels], &lengths[..]].concat())
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_hamming_window_takes_its_coefficients() -> TractResult<()> {
        let window = node("HammingWindow", &["len"], &["y"]).float("alpha", 0.7).float("beta", 0.3);
        let graph = Graph::of(window).input("len", DatumType::I64, "");
        first_output(&graph, &[tensor0(2i64)])?
            .close_enough(&tensor1(&[0.4f32, 1.0]), Approximation::Close)
    }
}
