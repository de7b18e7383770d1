//! Vector loops over plain slices. They are macros because the loop's body must be inlined into
//! each instruction set's copy. The loops over a batch's lanes are in `batch/passes.rs`.

/// Replaces each element of `$out` by `$body`, which may read the same element of `$input` too.
macro_rules! map_slice {
    ($out:expr, |$old:pat_param| $body:expr) => {
        $crate::simd::vectorised(
            $out,
            #[inline(always)]
            |out| {
                for element in out {
                    let $old = *element;
                    *element = $body;
                }
            },
        )
    };
    ($out:expr, $input:expr, |$old:pat_param, $value:pat_param| $body:expr) => {{
        let input = $input;
        $crate::simd::vectorised(
            $out,
            #[inline(always)]
            |out| {
                for (element, value) in out.iter_mut().zip(input) {
                    let ($old, $value) = (*element, *value);
                    *element = $body;
                }
            },
        )
    }};
}

/// Folds a slice. The loop vectorises only if the order does not matter, as for integers.
macro_rules! fold_slice {
    ($input:expr, $first:expr, |$so_far:pat_param, $value:pat_param| $body:expr) => {{
        let input = $input;
        $crate::simd::vectorised(
            &mut (),
            #[inline(always)]
            |()| {
                let mut folded = $first;
                for value in input {
                    let ($so_far, $value) = (folded, *value);
                    folded = $body;
                }
                folded
            },
        )
    }};
}
