//! Speaks phonemes with Kokoro, into a WAV file.
//!
//! The model is `onnx/model.onnx` at <https://huggingface.co/onnx-community/Kokoro-82M-v1.0-ONNX>,
//! and the voices are in `voices/` there.
//!
//!     cargo run --release --example kokoro -- model.onnx bf_emma.bin fox.wav

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Parser;
use tract_nnef::prelude::*;
use tract_random_runtime::{Model, Request};

/// "The quick brown fox.", in Kokoro's phoneme ids.
const FOX: &str = "81,83,16,53,65,156,102,53,16,44,123,156,43,135,56,16,48,156,69,158,53,61,4";
/// The numbers in one style of a voice.
const STYLE: usize = 256;
const SAMPLE_RATE: u32 = 24_000;

/// Speaks phonemes with Kokoro.
#[derive(Parser)]
struct Options {
    /// The model's .onnx file
    model: PathBuf,
    /// The voice's .bin file
    voice: PathBuf,
    /// The file to write
    wav: PathBuf,
    /// Phoneme ids, by `vocab` in the model's tokenizer.json
    #[arg(long, value_delimiter = ',', default_value = FOX)]
    ids: Vec<i64>,
    /// Above 1 it speaks faster
    #[arg(long, default_value_t = 1.0)]
    speed: f32,
}

fn main() -> TractResult<()> {
    let options = Options::parse();
    ensure!(options.speed > 0.0, "the speed must be above 0");

    // A voice is a list of styles, one for each number of phonemes, as little-endian floats.
    let voice = std::fs::read(&options.voice)
        .with_context(|| format!("cannot read {}", options.voice.display()))?;
    let (styles, rest) = voice.as_chunks::<{ 4 * STYLE }>();
    ensure!(rest.is_empty(), "{} is no voice of Kokoro's", options.voice.display());
    let style = styles.get(options.ids.len()).with_context(|| {
        format!("the voice speaks fewer than {} phonemes at a time", styles.len())
    })?;
    let style = Vec::from_iter(style.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));

    // The model expects a 0 on either side.
    let ids = [&[0], &options.ids[..], &[0]].concat();
    let request = Request::new()
        .input("input_ids", Tensor::from_shape(&[1, ids.len()], &ids)?)
        .input("style", Tensor::from_shape(&[1, STYLE], &style)?)
        .input("speed", tensor1(&[options.speed]));
    let audio = &Model::load(&options.model)?.run(request)?["waveform"];

    let format = hound::WavSpec {
        channels: 1,
        sample_rate: SAMPLE_RATE,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(&options.wav, format)?;
    for sample in audio.try_as_plain_ram()?.as_slice::<f32>()? {
        writer.write_sample((sample * f32::from(i16::MAX)) as i16)?;
    }
    writer.finalize()?;
    println!("{}: {:.2} s", options.wav.display(), audio.len() as f64 / f64::from(SAMPLE_RATE));
    Ok(())
}
