//! A plain, scalar reading of `docs/streams.md`, which the kernels must match bit for bit on every
//! instruction set. It shares no code with them.

use tract_random_kernels::distributions::*;
use tract_random_kernels::half::{bf16, f16};
use tract_random_kernels::rand::Rng;
use tract_random_kernels::rand::seq::IndexedRandom;
use tract_random_kernels::{
    Element, Generator, InstructionSet, Result, Sampler, Stream, StreamRng, keys,
};

fn philox(mut key: [u32; 2], mut counter: [u32; 4]) -> [u32; 4] {
    for _ in 0..10 {
        let (p, q) = (0xd251_1f53 * u64::from(counter[0]), 0xcd9e_8d57 * u64::from(counter[2]));
        counter = [
            (q >> 32) as u32 ^ counter[1] ^ key[0],
            q as u32,
            (p >> 32) as u32 ^ counter[3] ^ key[1],
            p as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    counter
}

fn block(stream: Stream, number: u64) -> [u32; 4] {
    let halves = |value: u64| [value as u32, (value >> 32) as u32];
    philox(halves(stream.key), [halves(number), halves(stream.draw)].concat().try_into().unwrap())
}

fn xoshiro(s: &mut [u32; 4]) -> u32 {
    let (output, t) = (s[0].wrapping_add(s[3]).rotate_left(7).wrapping_add(s[0]), s[1] << 9);
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= t;
    s[3] = s[3].rotate_left(11);
    output
}

/// Word `n` of a slot's first attempt.
fn word(stream: Stream, slot: u64, n: u64) -> u32 {
    if stream.generator == Generator::Philox {
        return block(stream, (slot << 48) + n / 4)[n as usize % 4];
    }
    let mut state = block(stream, (slot << 48) + n / 4096 * 16 + n % 16);
    (0..=n % 4096 / 16).map(|_| xoshiro(&mut state)).last().unwrap()
}

/// The `count` words of element `i`.
fn words(stream: Stream, slot: u64, attempt: u64, i: u64, count: u64) -> Vec<u32> {
    match attempt {
        0 => (0..count).map(|k| word(stream, slot, i * count + k)).collect(),
        _ => block(stream, (attempt << 56) + (slot << 48) + i)[..count as usize].to_vec(),
    }
}

fn wide(words: &[u32]) -> u64 {
    u64::from(words[1]) << 32 | u64::from(words[0])
}

/// The functions that are the same in both precisions.
macro_rules! shared {
    ($float:ident) => {
        use super::*;

        fn polynomial(c: &[$float], x: $float) -> $float {
            let horner = |c: Vec<$float>, x: $float| {
                c.into_iter().rev().reduce(|sum, c| sum * x + c).unwrap()
            };
            let every_other = |first: usize| c[first..].iter().copied().step_by(2).collect();
            if c.len() < 5 {
                horner(c.to_vec(), x)
            } else {
                horner(every_other(0), x * x) + x * horner(every_other(1), x * x)
            }
        }

        /// `(e ln 2, f, f - ln(1 + f))`
        fn ln_parts(y: $float, y_minus_one: $float) -> ($float, $float, $float) {
            let (root, mut m, mut e) = (std::$float::consts::FRAC_1_SQRT_2, y, 0.0);
            while m < root {
                (m, e) = (m * 2.0, e - 1.0);
            }
            while m >= 2.0 * root {
                (m, e) = (m / 2.0, e + 1.0);
            }
            let f = if e == 0.0 { y_minus_one } else { m - 1.0 };
            let s = f / (2.0 + f);
            (e * std::$float::consts::LN_2, f, s * (f - s * s * polynomial(ATANH, s * s)))
        }

        pub fn exponential(words: &[u32]) -> $float {
            let (u, u_minus_one) = open_unit(words);
            let (octaves, f, deficit) = ln_parts(u, u_minus_one);
            -(octaves + (f - deficit))
        }

        pub fn normal(stream: Stream, slot: u64, attempt: u64, i: u64) -> $float {
            let words =
                words(stream, slot, attempt, if attempt == 0 { i / 2 } else { i }, 2 * WORDS);
            let (first, second) = words.split_at(WORDS as usize);
            let (x, top) = (angle(second), second[WORDS as usize - 1] >> 30);
            let radius = (2.0 * exponential(first)).sqrt() * if top >= 2 { -1.0 } else { 1.0 };
            let (sin, cos) =
                (x + x * (x * x) * polynomial(SIN, x * x), 1.0 + x * x * polynomial(COS, x * x));
            radius * if (top % 2 == 1) == (attempt == 0 && i % 2 == 1) { cos } else { sin }
        }

        pub fn uniform(stream: Stream, i: u64, low: $float, high: $float) -> $float {
            let distance = unit(&words(stream, 0, 0, i, WORDS)) * (high - low);
            let x = low + distance;
            if x - low > distance { x.next_down() } else { x }.min(high.next_down())
        }

        /// For `alpha` ≥ 1.
        pub fn gamma(stream: Stream, i: u64, alpha: f64, scale: f64) -> $float {
            let centre = alpha - 1.0 / 3.0;
            let d = centre as $float;
            let accepted = (0..256).find_map(|attempt| {
                let (z, words) =
                    (normal(stream, 0, attempt, i), words(stream, 1, attempt, i, WORDS));
                let t = 1.0 / (9.0 * d).sqrt() * z;
                let exact = || {
                    let (octaves, f, deficit) = ln_parts(1.0 + t, t);
                    -exponential(&words)
                        < z * z * (1.0 / 6.0)
                            + d * (3.0 * ((octaves + (f - t)) - deficit) - t * t * t)
                };
                let quick =
                    -open_unit(&words).1 * (1.0 + t).min(1.0) > 0.75 * d * (t * t) * (t * t);
                (quick || (t > -1.0 && exact())).then_some(t)
            });
            let t = accepted.unwrap();
            let v = if t > -0.25 {
                1.0 + t * (3.0 + t * (3.0 + t))
            } else {
                (1.0 + t) * (1.0 + t) * (1.0 + t)
            };
            (f64::from(v) * centre * scale) as $float
        }
    };
}

mod single {
    shared!(f32);

    pub const WORDS: u64 = 1;
    const ATANH: &[f32] = &[0.66666687, 0.39988777, 0.29580045];
    const SIN: &[f32] = &[-0.16666664, 0.008332748, -0.0001958789];
    const COS: &[f32] = &[-0.5, 0.04166665, -0.0013887589, 2.4463789e-5];
    const EXP: &[f32] = &[0.5, 0.16666576, 0.041666556, 0.008363178, 0.0013926182];

    fn unit(words: &[u32]) -> f32 {
        (words[0] >> 8) as f32 / 16_777_216.0
    }

    fn open_unit(words: &[u32]) -> (f32, f32) {
        let u = f64::from(words[0] >> 1 | 1) / 2_147_483_648.0;
        (u as f32, (u - 1.0) as f32)
    }

    fn angle(words: &[u32]) -> f32 {
        (words[0] << 2 | 2) as i32 as f32 * (std::f32::consts::FRAC_PI_4 / 2_147_483_648.0)
    }

    fn weights(logits: &[f32]) -> Vec<u128> {
        let peak = logits.iter().copied().fold(f32::MIN, f32::max);
        let weight = |logit: &f32| {
            let x = (logit - peak).max(-40.0);
            let n = (x * std::f32::consts::LOG2_E).round_ties_even();
            let r = (x - n * (2839.0 / 4096.0)) - n * 3.1946183e-5;
            let bits = (63 - logits.len().ilog2()).min(50) as i32;
            (f64::from(1.0 + (r + r * r * polynomial(EXP, r))) * 2f64.powi(n as i32 + bits))
                .round_ties_even() as u128
        };
        logits.iter().map(weight).collect()
    }

    pub fn categorical(stream: Stream, row: u64, sample: u64, logits: &[f32]) -> i32 {
        let word = wide(&block(stream, (row << 32) + sample / 2)[sample as usize % 2 * 2..]);
        let (weights, mut sum) = (weights(logits), 0);
        let target = (u128::from(word) * weights.iter().sum::<u128>()) >> 64;
        weights
            .iter()
            .position(|weight| {
                sum += weight;
                sum > target
            })
            .unwrap() as i32
    }

    /// The logits whose `categorical` a token is, by a full sort. Those that are cut are -∞.
    pub fn truncated(logits: &[f32], [temperature, top_k, top_p, min_p]: [f64; 4]) -> Vec<f32> {
        let mut order: Vec<usize> = (0..logits.len()).collect();
        order.sort_by(|&a, &b| logits[b].partial_cmp(&logits[a]).unwrap());
        let peak = logits[order[0]];
        let scale = |logit: f32| match logit == peak {
            true => 0.0,
            false => (f64::from(logit) - f64::from(peak)) * (1.0 / temperature),
        };
        let weights = weights(&Vec::from_iter(logits.iter().map(|&logit| scale(logit) as f32)));
        if top_k > 0.0 && top_k < logits.len() as f64 {
            let least = logits[order[top_k as usize - 1]];
            order.retain(|&class| logits[class] >= least);
        }
        if top_p < 1.0 {
            let (total, mut sum) = (order.iter().map(|&class| weights[class]).sum::<u128>(), 0);
            let needed = ((total as f64 * top_p).ceil() as u128).clamp(1, total);
            let last = *order
                .iter()
                .find(|&&class| {
                    sum += weights[class];
                    sum >= needed
                })
                .unwrap();
            order.retain(|&class| logits[class] >= logits[last]);
        }
        order.retain(|&class| scale(logits[class]) >= min_p.ln());
        order.truncate(if temperature == 0.0 { 1 } else { usize::MAX });
        let mut kept = vec![f32::NEG_INFINITY; logits.len()];
        order.iter().for_each(|&class| kept[class] = scale(logits[class]) as f32);
        kept
    }
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
mod double {
    shared!(f64);

    pub const WORDS: u64 = 2;
    const ATANH: &[f64] = &[
        0.666666666666667,
        0.3999999999989945,
        0.28571428626001427,
        0.22222211130560726,
        0.18182889433757515,
        0.15331711346672997,
        0.14616576421644387,
    ];
    const SIN: &[f64] = &[
        -0.16666666666666666,
        0.008333333333330948,
        -0.00019841269836758574,
        2.755731610255244e-6,
        -2.5051131845003624e-8,
        1.5918129294866608e-10,
    ];
    const COS: &[f64] = &[
        -0.5,
        0.04166666666666664,
        -0.0013888888888880775,
        2.480158729369346e-5,
        -2.7557315566341895e-7,
        2.0875886738047052e-9,
        -1.1367998654022494e-11,
    ];

    fn unit(words: &[u32]) -> f64 {
        (f64::from(words[0] >> 5) * 67_108_864.0 + f64::from(words[1] >> 6)) / (1u64 << 53) as f64
    }

    fn open_unit(words: &[u32]) -> (f64, f64) {
        let u = (wide(words) >> 11 | 1) as f64 / (1u64 << 53) as f64;
        (u, u - 1.0)
    }

    fn angle(words: &[u32]) -> f64 {
        ((wide(words) << 2 >> 11 | 1) as f64 / (1u64 << 53) as f64 - 0.5)
            * std::f64::consts::FRAC_PI_2
    }
}

/// A whole number below `count`, which is at most 2^32.
fn below(stream: Stream, i: u64, count: u64) -> u64 {
    let mut products =
        (0..256).map(|attempt| u64::from(words(stream, 0, attempt, i, 1)[0]) * count);
    products.find(|product| product % (1 << 32) >= (1 << 32) % count).unwrap() >> 32
}

/// Compares a sampler with the reference, from address 0 and across the carries of the counter.
#[track_caller]
fn matches<T: Element>(sampler: Result<Sampler>, reference: impl Fn(Stream, u64) -> T) {
    let sampler = sampler.unwrap();
    for &generator in Generator::ALL {
        for (offset, len) in [
            (0, 9000),
            (3, 1),
            ((1 << 32) - 77, 300),
            ((1 << 33) - 78, 300),
            ((1 << 34) - 79, 300),
            ((1 << 40) - 80, 300),
        ] {
            let stream = Stream::new(0xfedc_ba98_7654_3210)
                .with_draw(u64::from(u32::MAX) + offset)
                .with_generator(generator);
            let expected: Vec<T> = (offset..offset + len).map(|i| reference(stream, i)).collect();
            for set in InstructionSet::available() {
                let values = set
                    .scope(|| sampler.sample::<T>(stream.with_offset(offset), &[len as usize]))
                    .unwrap();
                let first =
                    values.iter().zip(&expected).position(|(value, expected)| value != expected);
                assert_eq!(first, None, "{generator} from {offset} on {}", set.name());
            }
        }
    }
}

#[test]
fn philox_gives_the_known_answers() {
    assert_eq!(philox([0; 2], [0; 4]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 2], [!0; 4]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    let counter = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344];
    assert_eq!(
        philox([0xa409_3822, 0x299f_31d0], counter),
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
    );
    assert_eq!(StreamRng::new(0).next_u64(), 0xe169_c58d_6627_e8d5);
    // A session key is half of the block whose number is the name's hash, in the last draw.
    assert_eq!(keys::session_key(u64::MAX, u64::MAX), 0x41c8_3b0e_408f_276d);
    assert_eq!(keys::session_key(5, 6), wide(&block(Stream::new(5).with_draw(u64::MAX), 6)));
}

#[test]
fn xoshiro_gives_the_known_answers() {
    let mut state = [1, 2, 3, 4];
    assert_eq!(
        [(); 4].map(|()| xoshiro(&mut state)),
        [641, 1_573_767, 3_222_811_527, 3_517_856_514]
    );
}

#[test]
fn the_rand_generator_gives_the_words_in_order() {
    for &generator in Generator::ALL {
        let stream = Stream::new(3).with_generator(generator);
        let mut rng = StreamRng::new(stream.with_offset(4001));
        assert!((4001..9000).all(|n| rng.next_u32() == word(stream, 0, n)));
    }
}

#[test]
fn uniform_matches() {
    for (low, high) in [(0.0, 1.0), (-2.5, 6.1)] {
        matches(uniform(low, high), |stream, i| {
            single::uniform(stream, i, low as f32, high as f32)
        });
        matches(uniform(low, high), |stream, i| double::uniform(stream, i, low, high));
    }
    for (low, high) in [(0.0, 1.0), (-1.0, 1.0)] {
        matches(uniform(low, high), |stream, i| {
            let x = single::uniform(stream, i, low, high);
            let nearest = f16::from_f32(x);
            if nearest.to_f32() <= x {
                nearest
            } else {
                f16::from_bits(nearest.to_bits().wrapping_add_signed(if x > 0.0 { -1 } else { 1 }))
            }
        });
    }
    matches(uniform(0, 1), |stream, i| {
        bf16::from_bits((single::uniform(stream, i, 0.0, 1.0).to_bits() >> 16) as u16)
    });
}

#[test]
fn normal_and_exponential_match() {
    matches(normal(0, 1), |stream, i| single::normal(stream, 0, 0, i));
    matches(normal(1, 3), |stream, i| 1.0 + 3.0 * single::normal(stream, 0, 0, i));
    matches(normal(1, 3), |stream, i| 1.0 + 3.0 * double::normal(stream, 0, 0, i));
    matches(normal(0, 1), |stream, i| f16::from_f32(single::normal(stream, 0, 0, i)));
    matches(normal(0, 1), |stream, i| bf16::from_f32(single::normal(stream, 0, 0, i)));
    matches(exponential(3), |stream, i| {
        single::exponential(&words(stream, 0, 0, i, single::WORDS)) * (1.0 / 3.0)
    });
    matches(exponential(3), |stream, i| {
        double::exponential(&words(stream, 0, 0, i, double::WORDS)) * (1.0 / 3.0)
    });
}

#[test]
fn rejection_samplers_match() {
    matches(gamma(1.25, 2), |stream, i| single::gamma(stream, i, 1.25, 2.0));
    matches(gamma(1.25, 2), |stream, i| double::gamma(stream, i, 1.25, 2.0));
    matches(integer(-1_100_000_000, 1_100_000_000), |stream, i| {
        (below(stream, i, 2_200_000_000) as i64 - 1_100_000_000) as i32
    });
}

#[test]
fn bernoulli_matches() {
    let is_one = |stream, i| f64::from(word(stream, 0, i)) < (0.3 * 4_294_967_296f64).round();
    matches(bernoulli(0.3), is_one);
    matches(bernoulli(&[0.3]), |stream, i| f16::from(u8::from(is_one(stream, i))));
    matches(bernoulli(0.3), |stream, i| f64::from(is_one(stream, i)));
}

#[test]
fn categorical_and_permutation_match() {
    let stream = Stream::new(9).with_draw(2);
    for set in InstructionSet::available() {
        for (classes, samples) in [(3, 7), (1000, 1), (20_000, 1), (20_000, 3)] {
            let logits = normal(0, 4)
                .unwrap()
                .sample::<f32>(1, &[6, classes])
                .unwrap()
                .mapv(|logit| f16::from_f32(logit).to_f32());
            let rows = (0..).zip(logits.as_slice().unwrap().chunks(classes));
            let expected: Vec<i32> = rows
                .flat_map(|(row, logits)| {
                    (0..samples as u64)
                        .map(move |sample| single::categorical(stream, row, sample, logits))
                })
                .collect();
            for sampler in [
                categorical(&logits, true),
                categorical(logits.mapv(f64::from), true),
                categorical(logits.mapv(f16::from_f32), true),
            ] {
                assert!(
                    set.scope(|| sampler.unwrap().sample::<i32>(stream, &[6, samples]))
                        .unwrap()
                        .iter()
                        .eq(&expected)
                );
            }
        }
        let mut expected: Vec<u32> = (0..300_000).collect();
        (0..300_000).for_each(|i| expected.swap(i as usize, below(stream, i, i + 1) as usize));
        assert!(
            set.scope(|| permutation().sample::<u32>(stream, &[300_000]))
                .unwrap()
                .iter()
                .eq(&expected)
        );
    }
}

#[test]
fn token_matches() {
    let (stream, mut rng) = (Stream::new(9).with_draw(2), StreamRng::new(4));
    let choices: [&[f64]; 4] = [
        &[0.0, 1e-320, 0.3, 1.0, 4.0, 1e30],
        &[0.0, 0.0, 0.0, 1.0, 3.0, 40.0, 700.0, 1e12],
        &[0.0, 0.4, 0.9, 0.999_999, 1.0, 1.0],
        &[0.0, 0.0, 1e-6, 0.1, 1.0],
    ];
    let changes: [fn(f32) -> f32; 4] = [
        |logit| logit,
        f32::round,
        |logit| if logit < 3.0 { f32::NEG_INFINITY } else { logit + 500.0 },
        |logit| if logit > 7.0 { f32::INFINITY } else { logit },
    ];
    for trial in 0..400 {
        let classes = *[1, 2, 9, 128, 129, 1000, 6000].choose(&mut rng).unwrap();
        let mut logits = normal(0, 3)
            .unwrap()
            .sample::<f32>(trial, &[classes])
            .unwrap()
            .into_raw_vec_and_offset()
            .0;
        logits[classes / 2] = 4.0;
        logits.iter_mut().for_each(|logit| *logit = changes[trial as usize % 4](*logit));
        let settings @ [t, k, p, min_p] = choices.map(|values| *values.choose(&mut rng).unwrap());
        let (kept, samples) =
            (single::truncated(&logits, settings), *[1, 12].choose(&mut rng).unwrap());
        let expected = Vec::from_iter(
            (0..samples as u64).map(|sample| single::categorical(stream, 0, sample, &kept)),
        );
        let doubles = Vec::from_iter(logits.iter().copied().map(f64::from));
        for set in InstructionSet::available() {
            for sampler in [token(&logits[..], t, k, p, min_p), token(&doubles[..], t, k, p, min_p)]
            {
                let drawn =
                    set.scope(|| sampler.unwrap().sample::<i32>(stream, &[samples])).unwrap();
                assert!(
                    drawn.iter().eq(&expected),
                    "trial {trial}: {classes} classes, {settings:?}"
                );
            }
        }
    }
}
