//! The laws of vectors: each sum of components against its exact law, and their shapes.

use statrs::distribution::{self as law, DiscreteCDF};
use tract_random_kernels::distributions::*;
use tract_random_kernels::ndarray::{Array1, Array2, array};
use tract_random_kernels::{Result, Sampler};

use crate::edges::{draw, refused};
use crate::fit::fit;
use crate::laws::phi;

const ROWS: usize = 100_000;

fn rows(sampler: Result<Sampler>, len: usize) -> Array2<f64> {
    Array2::from_shape_vec([ROWS, len], draw(sampler, &[ROWS, len]).unwrap()).unwrap()
}

/// Each class alone, and some groups that cut across the tree of splits, as weights of 0 and 1.
fn groups(len: usize) -> impl Iterator<Item = Array1<f64>> {
    let alone =
        (0..len).map(move |only| Array1::from_shape_fn(len, |class| f64::from(class == only)));
    alone.chain(
        (2..4).map(move |step| Array1::from_shape_fn(len, |class| f64::from(class % step == 0))),
    )
}

#[test]
fn any_group_of_a_multinomials_classes_is_binomial() {
    for (n, weights) in
        [(20, array![2.0, 3.0, 5.0]), (900, array![1.0, 0.0, 300.0, 7.0, 90.0, 0.0, 2.0])]
    {
        let pvals = &weights / weights.sum();
        let counts = rows(multinomial_counts(n, &pvals), pvals.len());
        assert!(counts.rows().into_iter().all(|row| row.sum() == n as f64));
        for group in groups(pvals.len()) {
            let cdf = |n, k: f64| law::Binomial::new(pvals.dot(&group), n).unwrap().cdf(k as u64);
            fit(counts.dot(&group).to_vec(), |k| cdf(n, k)).unwrap();
            assert_eq!(
                fit(counts.dot(&group).to_vec(), |k| cdf(n * 11 / 10, k)).is_ok(),
                pvals.dot(&group) == 0.0
            );
        }
    }
    let huge =
        draw::<i64>(multinomial_counts(i64::MAX / 2, &[1.0, 1e-18, 0.0]), &[ROWS, 3]).unwrap();
    assert!(huge.chunks(3).all(|row| row[0] + row[1] == i64::MAX / 2));
    let rare = law::Poisson::new(2f64.powi(62) * 1e-18).unwrap();
    fit(huge.chunks(3).map(|row| row[1] as f64).collect(), |k| rare.cdf(k as u64)).unwrap();

    let one_row =
        draw::<f64>(multinomial_counts(3 * ROWS as u64, vec![1.0 / ROWS as f64; ROWS]), &[ROWS]);
    fit(one_row.unwrap(), |k| law::Poisson::new(3.0).unwrap().cdf(k as u64)).unwrap();
}

#[test]
fn any_group_of_an_urns_colours_is_hypergeometric() {
    for (sample, colors) in [(6, array![16.0, 8.0, 4.0]), (100, array![1.0, 0.0, 70.0, 7.0, 60.0])]
    {
        let counts = rows(multivariate_hypergeometric(&colors, sample), colors.len());
        assert!(counts.rows().into_iter().all(|row| row.sum() == sample as f64));
        for group in groups(colors.len()) {
            let exact =
                law::Hypergeometric::new(colors.sum() as u64, colors.dot(&group) as u64, sample);
            fit(counts.dot(&group).to_vec(), |k| exact.unwrap().cdf(k as u64)).unwrap();
        }
    }
}

/// A squared-exponential kernel on points so near that it is singular to rounding.
fn smooth_kernel(len: usize) -> Array2<f64> {
    Array2::from_shape_fn([len, len], |(row, column)| {
        (-((row as f64 - column as f64) / 12.0).powi(2)).exp()
    })
}

#[test]
fn any_sum_of_a_normal_vector_is_normal() {
    let low_rank = array![[1.0, 0.3], [0.0, 0.0], [0.7, -2.0], [1e6, 1e5], [0.1, 0.9]];
    for cov in [array![[2.0, -0.9], [-0.9, 1.0]], low_rank.dot(&low_rank.t()), smooth_kernel(30)] {
        let mean = Array1::from_shape_fn(cov.nrows(), |index| index as f64);
        let singles = cov.mapv(|entry| entry as f32);
        for sampler in [multivariate_normal(&mean, &cov), multivariate_normal(&mean, &singles)] {
            let values = rows(sampler, mean.len()) - &mean;
            for group in groups(mean.len()) {
                let (sums, std) = (values.dot(&group).to_vec(), cov.dot(&group).dot(&group).sqrt());
                if std == 0.0 {
                    assert!(sums.iter().all(|&sum| sum == 0.0));
                } else {
                    fit(sums.clone(), |x| phi(x / std)).unwrap();
                    assert!(fit(sums, |x| phi(x / std / 1.05)).is_err());
                }
            }
        }
    }
}

#[test]
fn a_covariance_keeps_its_small_variances_and_its_exact_relations() {
    let cov = array![[1e40, 1e40, 0.0], [1e40, 1e40, 0.0], [0.0, 0.0, 1e-40]];
    let values = rows(multivariate_normal(&[0.0; 3], &cov), 3);
    assert!(values.rows().into_iter().all(|row| (row[0] - row[1]).abs() < 1e6));
    fit(values.column(2).to_vec(), |x| phi(x * 1e20)).unwrap();
    // Rounding may leave a variance that should be 0 just below it.
    let cov = array![[1.0, 1e-16], [1e-16, -1e-16]];
    assert!(
        rows(multivariate_normal(&[0.0; 2], &cov), 2).column(1).iter().all(|x| x.abs() < 1e-15)
    );
    for len in [200, 700] {
        assert!(multivariate_normal(vec![0.0; len], smooth_kernel(len)).is_ok());
        assert!(
            multivariate_normal(vec![0.0; len], smooth_kernel(len).mapv(|entry| entry as f32))
                .is_ok()
        );
    }
}

#[test]
fn parameters_that_make_no_law_are_named() {
    let normal = |cov| multivariate_normal(&[0, 0], cov);
    refused::<f32>(normal(array![[1.0, 2.0], [2.0, 1.0]]), &[2], &["cov[", "semidefinite"]);
    refused::<f32>(normal(array![[0.0, 1.0], [1.0, 0.0]]), &[2], &["cov[", "semidefinite"]);
    refused::<f32>(normal(array![[1.0, 0.0], [0.0, -1e-3]]), &[2], &["cov[1, 1]", "semidefinite"]);
    refused::<f32>(normal(array![[1.0, 0.0], [0.5, 1.0]]), &[2], &["cov[1, 0]", "symmetric"]);
    refused::<f32>(normal(array![[1.0, 0.0], [0.0, f64::NAN]]), &[2], &["cov[1, 1] = NaN"]);
    refused::<f32>(normal(array![[1.0, 0.0]]), &[2], &["cov", "square"]);
    refused::<f32>(normal(array![[1.0]]), &[2], &["cov", "[1, 1]", "[2]"]);
    refused::<f32>(multivariate_normal(&[0, 0], &[1, 1]), &[2], &["cov", "two axes"]);
    refused::<i32>(
        multinomial_counts(5, array![[0.5, 0.5], [0.5, 0.1]]),
        &[2, 2],
        &["pvals[1, 0]", "0.6"],
    );
    refused::<i32>(multinomial_counts(&[5.0, 2.5], &[0.5, 0.5]), &[2, 2], &["n[1] = 2.5"]);
    refused::<i32>(multinomial_counts(&[5, 5], &[0.5, 0.5]), &[2], &["n", "[2]"]);
    refused::<i32>(multinomial_counts(5, &[0.5, 0.5]), &[2, 3], &["pvals", "[2, 3]"]);
    refused::<i32>(multinomial_counts(5, &[1]), &[], &["pvals", "[]"]);
    refused::<u8>(multinomial_counts(600, &[0.5, 0.5]), &[2], &["u8"]);
    refused::<i32>(
        multivariate_hypergeometric(&[1, 2], &[3, 4]),
        &[2, 2],
        &["nsample[1] = 4", "3"],
    );
    refused::<i64>(multivariate_hypergeometric(&[1e15, 1.0], 1), &[2], &["colors[0]", "1e15"]);
}
