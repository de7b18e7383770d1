//! A value depends only on its address.

use std::mem::MaybeUninit;

use tract_random_kernels::distributions::*;
use tract_random_kernels::internal::fill_draws;
use tract_random_kernels::rand::{Rng, RngExt};
use tract_random_kernels::{
    DType, Distribution, Element, Generator, InstructionSet, Sampler, Stream, StreamRng, Support,
    Unit,
};

use crate::catalogue::{SHAPE, bits, long_tail, ours};
use crate::vectors::has_vector;

const LEN: usize = SHAPE[0] * SHAPE[1];

fn all() -> Vec<(&'static str, Sampler<'static>)> {
    ours().into_iter().chain(long_tail()).collect()
}

/// The whole tensor, if the sampler gives this type. The committed vectors say which types it gives,
/// so that a refusal cannot pass for success.
fn whole(name: &str, sampler: &Sampler, dtype: DType, stream: Stream) -> Option<Vec<u64>> {
    let drawn = bits(sampler, dtype, stream, 0..LEN);
    assert_eq!(drawn.is_ok(), has_vector(name, dtype), "{name} {dtype}: {:?}", drawn.err());
    drawn.ok()
}

/// The samplers that give `f64`, each with a shape that holds `SHAPE` this many times.
fn repeated(times: usize) -> impl Iterator<Item = (&'static str, Sampler<'static>, Vec<usize>)> {
    let fits = |(name, sampler): &(&str, Sampler)| {
        sampler.distribution().unit() != Unit::Tensor && has_vector(name, DType::F64)
    };
    all().into_iter().filter(fits).map(move |(name, sampler)| {
        // Its logits have one axis more than the output, which so cannot gain one.
        let one_per_row = name == "categorical one of many";
        let shape = if one_per_row {
            vec![times * SHAPE[0], SHAPE[1]]
        } else {
            vec![times, SHAPE[0], SHAPE[1]]
        };
        (name, sampler, shape)
    })
}

#[test]
fn the_catalogue_has_every_distribution() {
    let cases = all();
    for distribution in Distribution::all() {
        assert!(
            cases.iter().any(|(_, sampler)| sampler.distribution() == *distribution),
            "{distribution}"
        );
    }
}

#[test]
fn any_prefix_and_any_range_can_be_filled_alone() {
    let mut rng = StreamRng::new(1);
    for (name, sampler) in all() {
        for (&generator, dtype) in Generator::ALL.iter().flat_map(|g| {
            [DType::F16, DType::F32, DType::F64, DType::I64, DType::U64].map(|t| (g, t))
        }) {
            let stream =
                Stream::new(rng.next_u64()).with_draw(rng.next_u64()).with_generator(generator);
            let Some(whole) = whole(name, &sampler, dtype, stream) else { continue };
            for trial in 0..12 {
                let start = if trial < 3 { 0 } else { rng.random_range(0..LEN) };
                let end = LEN.min(start + (rng.random_range(0..LEN) >> rng.random_range(0..12)));
                assert_eq!(
                    bits(&sampler, dtype, stream, start..end).unwrap(),
                    whole[start..end],
                    "{name} {dtype} {generator} {start}..{end}"
                );
            }
        }
    }
}

#[cfg(feature = "parallel")]
#[test]
fn any_number_of_threads_gives_the_same_values() {
    let pools = [1, 2, 7]
        .map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for (name, sampler, shape) in repeated(30) {
        let stream = Stream::new(2).with_generator(Generator::Xoshiro);
        let alone = sampler.sample::<f64>(stream, &shape).unwrap();
        for pool in &pools {
            assert_eq!(
                pool.install(|| sampler.par_sample::<f64>(stream, &shape)).unwrap(),
                alone,
                "{name}"
            );
        }
    }
}

#[test]
fn a_smaller_tensor_is_a_prefix_of_a_larger() {
    let normal = normal(0, 1).unwrap();
    assert_eq!(
        normal.sample::<f32>(1, &[8]).unwrap().as_slice().unwrap(),
        &normal.sample::<f32>(1, &[16]).unwrap().as_slice().unwrap()[..8]
    );
    // One sample from many classes takes the fast path, and more samples the general one.
    for (classes, replacement) in [(4, true), (257, true), (33_000, true), (300, false)] {
        let logits = normal.sample::<f32>(2, &[40, classes]).unwrap();
        let sampler = categorical(&logits, replacement).unwrap();
        let [bare, one, three] =
            [&[40][..], &[40, 1], &[40, 3]].map(|shape| sampler.sample::<i32>(3, shape).unwrap());
        assert!(
            bare.iter().eq(one.iter()) && one.iter().eq(three.iter().step_by(3)),
            "{classes} classes"
        );
    }
}

#[test]
fn an_offset_continues_a_tensor() {
    for (name, sampler, shape) in repeated(2) {
        let twice = sampler.sample::<f64>(5, &shape).unwrap();
        let second = sampler.sample::<f64>(Stream::new(5).with_offset(LEN as u64), &SHAPE).unwrap();
        assert!(second.iter().eq(twice.iter().skip(LEN)), "{name}");
    }
}

#[test]
fn an_elements_value_ignores_its_neighbours_parameters() {
    let (calm, wild) = ([3.0, 3.0, 3.0, 3.0], [3.0, 0.01, 500.0, 12.0]);
    let builders: [fn(&[f64; 4]) -> Sampler; 9] = [
        |values| gamma(values, 1).unwrap(),
        |values| beta(values, 2).unwrap(),
        |values| poisson(values).unwrap(),
        |values| truncated_normal(0, 1, values, 500.001).unwrap(),
        |values| f(values, 7).unwrap(),
        |values| noncentral_f(values, 7, 2).unwrap(),
        |values| vonmises(values, values).unwrap(),
        |values| negative_binomial(values, 0.25).unwrap(),
        |values| hypergeometric(values.map(f64::ceil).to_vec(), 90, 40).unwrap(),
    ];
    for build in builders {
        let [calm, wild] =
            [&calm, &wild].map(|values| build(values).sample::<f32>(6, &[2000, 4]).unwrap());
        assert!(calm.iter().step_by(4).eq(wild.iter().step_by(4)));
    }
}

#[test]
fn a_discrete_value_does_not_depend_on_its_type() {
    for (name, sampler) in all().into_iter().filter(|(_, sampler)| {
        matches!(sampler.distribution().support(), Support::Discrete | Support::Binary)
    }) {
        // Only the widest ranges are beyond an i64, and then no narrower type holds them either.
        let Some(wide) = whole(name, &sampler, DType::I64, Stream::new(7)) else { continue };
        for &dtype in DType::ALL {
            let Some(values) = whole(name, &sampler, dtype, Stream::new(7)) else { continue };
            let as_whole = |bits: u64| {
                if dtype.is_float() { f64::from_bits(bits) as i64 as u64 } else { bits }
            };
            assert!(values.into_iter().map(as_whole).eq(wide.iter().copied()), "{name} {dtype}");
        }
    }
}

#[test]
fn a_shuffle_is_the_permutation_of_its_stream() {
    let x = tract_random_kernels::ndarray::Array::from_shape_fn([2, 9, 3], |(a, b, c)| {
        (100 * a + 10 * b + c) as i32
    });
    let order: Vec<usize> =
        permutation().sample::<u8>(8, &[9]).unwrap().iter().map(|&index| index.into()).collect();
    let expected = x.select(tract_random_kernels::ndarray::Axis(1), &order).into_dyn();
    assert_eq!(shuffle(&x, -2).unwrap().sample::<i32>(8, x.shape()).unwrap(), expected);
}

#[test]
#[allow(unsafe_code)]
fn memory_that_is_not_initialised_gets_the_same_values() {
    fn compare<T: Element>(
        name: &str,
        sampler: &Sampler,
        shape: &[usize],
        stream: Stream,
        unwritten: T,
    ) {
        let expected = sampler.sample::<T>(stream, shape).unwrap();
        let mut memory = vec![MaybeUninit::new(unwritten); expected.len() - SHAPE[1]];
        tract_random_kernels::internal::fill_segment(
            sampler,
            stream.with_offset(SHAPE[1] as u64),
            shape,
            SHAPE[1],
            &mut memory,
        )
        .unwrap();
        // SAFETY: the memory was made of values.
        let values = memory.into_iter().map(|value| unsafe { value.assume_init() });
        assert!(values.eq(expected.into_iter().skip(SHAPE[1])), "{name} {}", T::DTYPE);
    }
    for (name, sampler, shape) in repeated(4) {
        for &generator in Generator::ALL {
            let stream = Stream::new(3).with_generator(generator);
            compare(name, &sampler, &shape, stream, f64::NAN);
            if has_vector(name, DType::F32) {
                compare(name, &sampler, &shape, stream, f32::NAN);
            }
        }
    }
}

#[test]
fn several_small_draws_in_one_pass_are_the_single_ones() {
    fn check<T: Element>(name: &str, sampler: &Sampler, stream: Stream, width: usize) {
        let (mut together, mut alone) = (vec![T::default(); 500], vec![T::default(); 500]);
        let mut each = (stream.draw..).zip(alone.chunks_mut(width));
        let drawn = each.all(|(draw, out)| sampler.fill(stream.with_draw(draw), out).is_ok());
        assert_eq!(fill_draws(sampler, stream, width, &mut together), drawn, "{name} {}", T::DTYPE);
        assert!(!drawn || together == alone, "{name} {} by {width}", T::DTYPE);
    }
    let mut rng = StreamRng::new(2);
    for (name, sampler) in all() {
        let has_tensor = sampler.parameters().iter().any(|parameter| !parameter.shape().is_empty());
        if has_tensor || sampler.distribution().unit() != Unit::Element {
            assert!(!fill_draws(&sampler, Stream::new(1), 4, &mut [0f64; 8]), "{name}");
            continue;
        }
        for (set, width) in InstructionSet::available()
            .into_iter()
            .flat_map(|set| [4, 16, 64].map(|width| (set, width)))
        {
            let stream = Stream::new(rng.next_u64()).with_draw(rng.next_u64());
            set.scope(|| {
                check::<tract_random_kernels::half::f16>(name, &sampler, stream, width);
                check::<f32>(name, &sampler, stream, width);
                check::<f64>(name, &sampler, stream, width);
                check::<i64>(name, &sampler, stream, width);
                check::<u8>(name, &sampler, stream, width);
            });
        }
    }
}
