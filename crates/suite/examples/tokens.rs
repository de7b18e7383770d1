//! Prints the bytes of some tokens and their log-probabilities, which every language must match:
//! `cargo run --example tokens SEED STEP`.

use tract_random_runtime::{TokenSettings, sample_tokens};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers =
        std::env::args().skip(1).map(|word| word.parse()).collect::<Result<Vec<u64>, _>>()?;
    let [seed, step] = numbers[..] else { return Err("usage: tokens SEED STEP".into()) };
    let logits = Vec::from_iter((0..8 * 1000).map(|index| (index % 997) as f32 / 128.0));
    let mut settings = TokenSettings::default();
    (settings.bias, settings.history) = (&[(995, f64::NEG_INFINITY)], &[996, 990, 996]);
    (settings.repetition_penalty, settings.presence_penalty, settings.frequency_penalty) =
        (1.1, 0.25, 0.5);
    (settings.temperature, settings.top_k, settings.top_p, settings.min_p) = (0.8, 400, 0.95, 0.05);
    let tokens = sample_tokens(&logits, &[settings; 8], seed, step)?;
    println!(
        "tokens {}",
        String::from_iter(tokens.iter().map(|token| format!("{:016x}", token.id.swap_bytes())))
    );
    println!(
        "logprobs {}",
        String::from_iter(
            tokens.iter().map(|token| format!("{:08x}", token.logprob.to_bits().swap_bytes()))
        )
    );
    Ok(())
}
