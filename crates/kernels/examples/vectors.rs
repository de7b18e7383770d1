//! Checks the test vectors where no test harness runs, as on wasm: `.ci/portability` calls the
//! exported function. Natively, it prints the vectors, from which a new sampler's lines are taken.

#[path = "../tests/kernels/catalogue.rs"]
mod catalogue;
#[path = "../tests/kernels/vectors.rs"]
mod vectors;

/// The number of lines that differ from the committed file.
#[allow(unsafe_code)]
// SAFETY: no other symbol has this name.
#[unsafe(no_mangle)]
pub extern "C" fn count_differences() -> usize {
    vectors::differences().len()
}

fn main() {
    print!("{}", vectors::computed());
}
