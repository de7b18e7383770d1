//! What the command and the bindings need beyond the API. It may change in any release.

use std::path::Path;

use tract_nnef::internal::TractResult;
pub use tract_nnef::prelude::{Datum, IntoTensor, f16, tensor0, tensor1};
pub use tract_random::internal::{
    Format, Staged, dtype, exit_without_temporaries, read_text, refuse_overwriting, resolve,
};
pub use tract_random::kernels::{
    DType, Distribution, Element, Error as SamplingError, Generator, Number, Role, Support,
};
pub use tract_random::set_max_tensor_bytes;
pub use tract_random_compat::Imitation;
pub use tract_random_engine::errors::{Failure, guarded, shortened, with_remedy};
pub use tract_random_engine::limit::DEFAULT_MAX_TENSOR_BYTES;

pub use crate::description::type_name;
pub use crate::sampling::{Sample, Value, numbers};
pub use crate::session::Turn;
pub use crate::tokens::BatchSettings;
use crate::{Description, Error, ErrorKind, Outputs, Request, Result, Session, Warning};

/// What a panic with this message would have become, on a target that cannot unwind.
pub fn error_of_panic(message: &str) -> Error {
    Error::new(ErrorKind::Run, tract_random_engine::schedule::panic_error(message))
}

/// Makes up the inputs that are not given: floats in [0, 1), others 0 or 1, whatever the seed.
pub fn make_up_inputs(request: Request, makes_up_inputs: bool) -> Request {
    Request { makes_up_inputs, ..request }
}

/// [`Session::run`], for a caller that may still fail before it hands the outputs on.
pub fn run_uncommitted(session: &Session, request: Request) -> Result<(Outputs, Turn<'_>)> {
    session.run_uncommitted(request)
}

/// Refuses a target that is one of the files that a model was read from.
pub fn refuse_overwriting_model(model: &Description, target: &Path) -> TractResult<()> {
    model.files.refuse_file_at(target)
}

/// A warning for each group of nodes that share a seed. It matters only to a run without a seed.
pub fn shared_seeds(model: &Description) -> &[Warning] {
    &model.shared_seeds
}
