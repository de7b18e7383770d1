//! A loaded model, and what it takes and gives.

use std::ffi::{CString, c_char, c_void};
use std::path::Path;

use anyhow::Result;
use tract_random_runtime::{self as runtime, Dim, Source};

use crate::options::Options;
use crate::outputs::Outputs;
use crate::pointers::{array, borrow, c_string, create, destroy, give, item};
use crate::request::Request;
use crate::status::{Status, call, worded};
use crate::tensor::{Type, code_of};

/// An optimised model, which answers each request alone.
pub struct Model {
    pub(crate) model: runtime::Model,
    inputs: Vec<Described>,
    outputs: Vec<Described>,
    warnings: CString,
    no_noise_warnings: CString,
}

/// An input or an output of a model, which owns all that it points to.
#[repr(C)]
pub struct TensorInfo {
    /// The name that the model's file gives it.
    pub name: *const c_char,
    /// The type of its elements, or 0 if C has none for them.
    pub datum_type: Type,
    /// The number of axes.
    pub rank: usize,
    /// The length of each axis, or -1 where that is open.
    pub shape: *const i64,
    /// The symbol of each axis, such as "batch", or "" where it has none.
    pub symbols: *const *const c_char,
}

/// The memory of a `TensorInfo`.
struct Described {
    name: CString,
    datum_type: Type,
    shape: Vec<i64>,
    symbols: Vec<*const c_char>,
    _symbol_texts: Vec<CString>,
}

impl Described {
    fn new(info: &runtime::TensorInfo) -> Self {
        let split = |dim: &Dim| match dim {
            Dim::Fixed(len) => (*len as i64, CString::default()),
            Dim::Named(symbol) => (-1, c_string(symbol)),
            Dim::Unknown => (-1, CString::default()),
        };
        let (shape, texts): (Vec<_>, Vec<_>) = info.shape().iter().map(split).unzip();
        Described {
            name: c_string(info.name()),
            datum_type: code_of(info.datum_type()).unwrap_or(0),
            shape,
            symbols: texts.iter().map(|text| text.as_ptr()).collect(),
            _symbol_texts: texts,
        }
    }

    fn info(&self) -> TensorInfo {
        TensorInfo {
            name: self.name.as_ptr(),
            datum_type: self.datum_type,
            rank: self.shape.len(),
            shape: self.shape.as_ptr(),
            symbols: self.symbols.as_ptr(),
        }
    }
}

impl Model {
    fn load(source: Source, options: Option<&Options>) -> Result<Model> {
        let files = options.iter().flat_map(|options| &options.external_data);
        let source =
            files.fold(source, |source, (name, bytes)| source.with_external_data(name, bytes));
        let options = options.map(|options| options.runtime.clone()).unwrap_or_default();
        let model = runtime::Model::load_with(source, &options)?;
        let description = model.description();
        Ok(Model {
            inputs: description.inputs.iter().map(Described::new).collect(),
            outputs: description.outputs.iter().map(Described::new).collect(),
            warnings: c_string(
                &Vec::from_iter(
                    description
                        .warnings
                        .iter()
                        .map(|warning| worded(&warning.problem, warning.remedy.as_ref())),
                )
                .join("\n"),
            ),
            no_noise_warnings: c_string(
                description.no_noise_refusal.as_deref().unwrap_or_default(),
            ),
            model,
        })
    }
}

/// A path is any bytes on Unix.
unsafe fn path_of<'a>(path: *const c_char) -> Result<&'a Path> {
    #[cfg(unix)]
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(unsafe {
        crate::pointers::bytes_of_text(path, "path")
    }?);
    #[cfg(not(unix))]
    let path = unsafe { crate::pointers::text(path, "path") }?;
    Ok(Path::new(path))
}

/// Loads an ONNX file, an NNEF archive or an NNEF folder. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_load(
    path: *const c_char,
    options: *const Options,
    model: *mut *mut Model,
) -> Status {
    call(|| unsafe {
        create(model, "model", || Model::load(path_of(path)?.into(), options.as_ref()))
    })
}

/// Loads the `len` bytes of an ONNX file or of an NNEF archive. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_load_bytes(
    bytes: *const c_void,
    len: usize,
    options: *const Options,
    model: *mut *mut Model,
) -> Status {
    call(|| unsafe {
        create(model, "model", || {
            Model::load(array(bytes.cast::<u8>(), len, "bytes")?.into(), options.as_ref())
        })
    })
}

/// The number of the model's inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_input_count(
    model: *const Model,
    count: *mut usize,
) -> Status {
    call(|| unsafe { give(count, "count", borrow(model, "model")?.inputs.len()) })
}

/// The number of the model's outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_output_count(
    model: *const Model,
    count: *mut usize,
) -> Status {
    call(|| unsafe { give(count, "count", borrow(model, "model")?.outputs.len()) })
}

/// Describes an input. They are in the file's order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_input_info(
    model: *const Model,
    index: usize,
    info: *mut TensorInfo,
) -> Status {
    call(|| unsafe {
        give(info, "info", item(&borrow(model, "model")?.inputs, index, "input")?.info())
    })
}

/// Describes an output. They are in the file's order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_output_info(
    model: *const Model,
    index: usize,
    info: *mut TensorInfo,
) -> Status {
    call(|| unsafe {
        give(info, "info", item(&borrow(model, "model")?.outputs, index, "output")?.info())
    })
}

/// What a user who comes from another engine should know of this model, a line for each. It is
/// usually "".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_warnings(
    model: *const Model,
    warnings: *mut *const c_char,
) -> Status {
    call(|| unsafe {
        give(warnings, "warnings", std::ptr::null())?;
        give(warnings, "warnings", borrow(model, "model")?.warnings.as_ptr())
    })
}

/// The same for requests without noise: why the model refuses them, or nothing if it does not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_no_noise_warnings(
    model: *const Model,
    warnings: *mut *const c_char,
) -> Status {
    call(|| unsafe {
        give(warnings, "warnings", std::ptr::null())?;
        give(warnings, "warnings", borrow(model, "model")?.no_noise_warnings.as_ptr())
    })
}

/// Answers a request, whatever came before it: the same seed and inputs give the same outputs.
/// Without a seed the noise comes from the system's entropy. The request can be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_run(
    model: *const Model,
    request: *const Request,
    outputs: *mut *mut Outputs,
) -> Status {
    call(|| unsafe {
        create(outputs, "outputs", || {
            let model = &borrow(model, "model")?.model;
            Ok(Outputs::new(model.run(borrow(request, "request")?.build())?))
        })
    })
}

/// Destroys `*model`, which may be null. Its sessions and outputs live on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_model_destroy(model: *mut *mut Model) -> Status {
    call(|| unsafe { destroy(model, "model") })
}
