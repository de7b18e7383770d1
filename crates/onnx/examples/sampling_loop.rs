//! Runs a whole diffusion sampler in one call per request. The same seed gives the same points.
//!
//! The model is an ONNX Loop that turns noise into points near eight places on the unit circle.
//!
//!     cargo run --example sampling_loop -- onnx-models/diffusion_sampler.onnx --seeds 1,2,1

use std::path::PathBuf;

use clap::Parser;
use tract_onnx::prelude::*;
use tract_random_onnx::prelude::*;

/// Samples points with a diffusion model.
#[derive(Parser)]
struct Options {
    /// The path of diffusion_sampler.onnx
    model: PathBuf,
    /// One seed for each request
    #[arg(long, value_delimiter = ',', default_value = "1,2,1")]
    seeds: Vec<u64>,
    /// The points in each request
    #[arg(long, default_value_t = 4)]
    points: i64,
    /// The iterations of the loop
    #[arg(long, default_value_t = 50)]
    steps: i64,
}

fn main() -> TractResult<()> {
    let options = Options::parse();
    let model = tract_random_onnx::load(&tract_onnx::onnx().with_tract_random(), &options.model)?;
    // One plan serves every seed, every number of points and every number of steps.
    let plan = model.into_optimized()?.into_runnable()?;

    for seed in options.seeds {
        let inputs = tvec![tensor0(options.points).into(), tensor0(options.steps).into()];
        let points = plan.spawn_seeded(seed)?.run(inputs)?.remove(0);
        print!("seed {seed}:");
        for point in points.try_as_plain_ram()?.as_slice::<f32>()?.chunks(2) {
            print!(" ({:5.2}, {:5.2})", point[0], point[1]);
        }
        println!();
    }
    Ok(())
}
