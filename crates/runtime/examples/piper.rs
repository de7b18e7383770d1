//! Speaks phoneme ids with a Piper voice, into a WAV file. The same seed gives the same take.
//!
//! Voices are at <https://huggingface.co/rhasspy/piper-voices>.
//!
//!     cargo run --release --example piper -- en_US-ljspeech-medium.onnx hi.wav --seed 7

use std::path::PathBuf;

use clap::Parser;
use tract_nnef::prelude::*;
use tract_random_runtime::{Model, Request};

/// "Hi there.", in the phoneme ids of Piper's English voices.
const HI_THERE: &str = "1,0,20,0,120,0,14,0,74,0,3,0,41,0,120,0,61,0,88,0,10,0,2";

/// Speaks phoneme ids with a Piper voice.
#[derive(Parser)]
struct Options {
    /// The voice's .onnx file
    voice: PathBuf,
    /// The file to write
    wav: PathBuf,
    /// Phoneme ids, by `phoneme_id_map` in the voice's .onnx.json
    #[arg(long, value_delimiter = ',', default_value = HI_THERE)]
    ids: Vec<i64>,
    /// Chooses the take
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The speaker, in a voice that has several
    #[arg(long, default_value_t = 0)]
    speaker: i64,
    /// `audio.sample_rate` in the voice's .onnx.json
    #[arg(long, default_value_t = 22050)]
    sample_rate: u32,
}

fn main() -> TractResult<()> {
    let options = Options::parse();
    let model = Model::load(&options.voice)?;

    // The scales are those of the noise, of the length, and of the noise on the durations.
    let mut request = Request::new()
        .input("input", Tensor::from_shape(&[1, options.ids.len()], &options.ids)?)
        .input("input_lengths", tensor1(&[options.ids.len() as i64]))
        .input("scales", tensor1(&[0.667f32, 1.0, 0.8]));
    if model.description().inputs.iter().any(|input| input.name() == "sid") {
        request = request.input("sid", tensor1(&[options.speaker]));
    }
    let audio = &model.run(request.seed(options.seed))?["output"];

    let format = hound::WavSpec {
        channels: 1,
        sample_rate: options.sample_rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(&options.wav, format)?;
    for sample in audio.try_as_plain_ram()?.as_slice::<f32>()? {
        writer.write_sample((sample * f32::from(i16::MAX)) as i16)?;
    }
    writer.finalize()?;
    println!(
        "{}: {:.2} s",
        options.wav.display(),
        audio.len() as f64 / f64::from(options.sample_rate)
    );
    Ok(())
}
