//! Writes random words to stdout until it is closed, for `scripts/dieharder`.
//!
//! `raw_stream GENERATOR PATTERN`, where the pattern is `single` for one stream, or takes one word
//! in turn from each of 16 neighbouring `seeds`, `draws` or `tiles`.

use std::io::Write;

use tract_random_kernels::rand::Rng;
use tract_random_kernels::{Stream, StreamRng};

const NEIGHBOURS: u64 = 16;
const TILE: u64 = 4096;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [generator, pattern] = &arguments[..] else {
        return Err("usage: raw_stream GENERATOR single|seeds|draws|tiles".into());
    };
    let (base, mut out) =
        (Stream::new(0).with_generator(generator.parse()?), std::io::stdout().lock());
    let mut bytes = vec![[0; 4]; (NEIGHBOURS * TILE) as usize];
    for round in 0.. {
        for neighbour in 0..NEIGHBOURS {
            let next_tile = base.with_offset((round * NEIGHBOURS + neighbour) * TILE);
            let (stream, first, stride) = match &**pattern {
                "single" => (next_tile, neighbour * TILE, 1),
                "tiles" => (next_tile, neighbour, NEIGHBOURS),
                "seeds" => (
                    Stream::new(neighbour).with_generator(base.generator).with_offset(round * TILE),
                    neighbour,
                    NEIGHBOURS,
                ),
                "draws" => {
                    (base.with_draw(neighbour).with_offset(round * TILE), neighbour, NEIGHBOURS)
                }
                other => return Err(format!("unknown pattern {other:?}").into()),
            };
            let mut rng = StreamRng::new(stream);
            for word in
                bytes[first as usize..].iter_mut().step_by(stride as usize).take(TILE as usize)
            {
                *word = rng.next_u32().to_le_bytes();
            }
        }
        if out.write_all(bytes.as_flattened()).is_err() {
            break;
        }
    }
    Ok(())
}
