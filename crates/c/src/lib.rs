//! The C library. The comments on its items become `include/tract_random.h`, whose opening
//! (in `cbindgen.toml`) states the rules on errors, ownership and threads that make each call sound.
#![allow(unsafe_code, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

// The header lists the functions in the order of these modules. The blank lines keep rustfmt from
// sorting them.
mod status;

mod pointers;
mod tensor;

mod options;

mod model;

mod request;

mod outputs;

mod session;

mod sampling;

mod tokens;
