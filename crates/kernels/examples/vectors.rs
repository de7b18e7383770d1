//! Checks the test vectors where no test harness runs, as on wasm: `.ci/portability` calls the
//! exported function. Natively, it prints the vectors, from which a new sampler's lines are taken.
//! With the argument `long-tail` it prints those of the long tail.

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
    let wants_long_tail = std::env::args().any(|argument| argument == "long-tail");
    print!("{}", if wants_long_tail { vectors::computed_long_tail() } else { vectors::computed() });
}
