//! Test data for matrix kernels.

use tract_random_kernels::half::f16;
use tract_random_kernels::ndarray::{Array, ArrayD, Dimension, s};
use tract_random_kernels::testdata::{GemmProblems, MatrixLayout, SmallIntegers, copy, fill_iota};

const PADDING: i32 = -99;

#[test]
fn values_ignore_strides_and_threads_and_padding_is_untouched() {
    let data = SmallIntegers::new(1).with_alternating_signs();
    let mut tight = Array::zeros((7, 150, 61));
    data.fill(tight.view_mut()).unwrap();
    for (index, value) in tight.view().into_dyn().indexed_iter() {
        let sign = if index.slice().iter().sum::<usize>() % 2 == 0 { 1 } else { -1 };
        assert!((1..=10).contains(&(sign * value)));
    }
    assert!((1..=10).all(|value| tight.iter().any(|&x| x == value)));

    for threads in [1, 3] {
        let mut padded = Array::from_elem((130, 153, 8), PADDING);
        let view = padded.slice_mut(s![..122;2, 3.., ..7]).reversed_axes();
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| data.fill(view))
            .unwrap();
        assert_eq!(padded.slice(s![..122;2, 3.., ..7]).reversed_axes(), tight);
        assert_eq!(padded.iter().filter(|&&value| value != PADDING).count(), tight.len());
    }
    let mut halves = Array::from_elem(tight.dim(), f16::ZERO);
    data.fill(halves.view_mut()).unwrap();
    assert_eq!(halves.mapv(|value| value.to_f32() as i32), tight);
}

#[test]
fn any_rank_and_range_and_only_types_that_hold_it() {
    let mut scalar = ArrayD::<u8>::zeros(vec![]);
    SmallIntegers::new(1).with_range(200..=200).fill(scalar.view_mut()).unwrap();
    assert_eq!(scalar.sum(), 200);
    assert!(
        SmallIntegers::new(1)
            .with_alternating_signs()
            .fill(scalar.view_mut())
            .unwrap_err()
            .to_string()
            .contains("u8")
    );
    SmallIntegers::new(1).fill(ArrayD::<f32>::zeros(vec![3, 0]).view_mut()).unwrap();
}

#[test]
fn iota_and_copy() {
    let mut padded = Array::from_elem((300, 200), PADDING);
    fill_iota(padded.slice_mut(s![.., ..199]), 5, 2).unwrap();
    let mut transposed = Array::zeros((199, 300)).reversed_axes();
    copy(padded.slice(s![.., ..199]), transposed.view_mut()).unwrap();
    assert!(transposed.iter().copied().eq((5..).step_by(2).take(300 * 199)));
    assert!(padded.column(199).iter().all(|&value| value == PADDING));
    assert!(copy(padded.view(), transposed.view_mut()).is_err());

    let mut reals = Array::<f32, _>::zeros(3);
    fill_iota(reals.view_mut(), 0.5, 0.25).unwrap();
    assert_eq!(reals.to_vec(), [0.5f32, 0.75, 1.0]);
    assert!(
        fill_iota(Array::<u8, _>::zeros(300).view_mut(), 0, 1)
            .unwrap_err()
            .to_string()
            .contains("u8")
    );
}

#[test]
fn gemm_problems_cover_their_ranges() {
    let problems: Vec<_> = GemmProblems::new(1).take(6000).collect();
    assert!(
        GemmProblems::new(1).take(9).eq(problems[..9].iter().copied())
            && GemmProblems::new(2).next() != Some(problems[0])
    );
    let share = |test: &dyn Fn(&tract_random_kernels::testdata::GemmProblem) -> bool| {
        problems.iter().filter(|p| test(p)).count() as f64 / 6000.0
    };
    assert_eq!(
        share(&|p| [p.m, p.n, p.k].iter().all(|size| (1..=8192).contains(size))
            && (1..=10).contains(&p.batch)),
        1.0
    );
    assert!(
        (share(&|p| p.m <= 90) - 0.5).abs() < 0.03
            && (share(&|p| p.a.transposed) - 0.5).abs() < 0.03
    );
    assert!(
        [0.0, 1.0, 1.2].iter().all(|beta| (share(&|p| p.beta == *beta) - 1.0 / 3.0).abs() < 0.03)
    );

    let kind = |stride: usize, tight: usize, multiple: usize| {
        [
            stride == tight,
            (1..=32).contains(&(stride - tight)),
            stride == tight.next_multiple_of(multiple),
        ]
    };
    let kinds = |layout: &MatrixLayout| {
        let (lines, line) = if layout.transposed {
            (layout.columns, layout.rows)
        } else {
            (layout.rows, layout.columns)
        };
        [
            kind(layout.leading_dimension, line, 128),
            kind(layout.batch_stride, lines * layout.leading_dimension, 256),
        ]
    };
    assert_eq!(
        share(&|p| [p.a, p.b, p.c].iter().flat_map(kinds).all(|kind| kind.contains(&true))),
        1.0
    );
    assert!((0..6).all(|index| share(&|p| kinds(&p.b)[index / 3][index % 3]) > 0.3));

    for problem in GemmProblems::new(3).with_limit(20.try_into().unwrap()).take(200) {
        let mut buffer = vec![0u8; problem.a.buffer_len()];
        assert_eq!(
            problem.a.view_mut(&mut buffer).unwrap().shape(),
            [problem.batch, problem.m, problem.k]
        );
        assert!(problem.m <= 20);
    }
}
