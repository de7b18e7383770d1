//! C's pointers as Rust's references. Each function takes the argument's name, for its error.
//!
//! A pointer that is not null must be valid, as the header asks of the caller.

use std::ffi::{CStr, CString, c_char};

use anyhow::{Context, Result, ensure};

pub(crate) unsafe fn borrow<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    unsafe { pointer.as_ref() }.with_context(|| format!("{name} is null"))
}

pub(crate) unsafe fn borrow_mut<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T> {
    unsafe { pointer.as_mut() }.with_context(|| format!("{name} is null"))
}

pub(crate) unsafe fn array<'a, T>(pointer: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    ensure!(!pointer.is_null(), "{name} is null");
    ensure!(std::alloc::Layout::array::<T>(len).is_ok(), "{name} cannot have {len} elements");
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

pub(crate) unsafe fn bytes_of_text<'a>(pointer: *const c_char, name: &str) -> Result<&'a [u8]> {
    ensure!(!pointer.is_null(), "{name} is null");
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    str::from_utf8(unsafe { bytes_of_text(pointer, name) }?)
        .with_context(|| format!("{name} is not UTF-8"))
}

/// Text for C. A model's names may hold a NUL, which would end it.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).expect("no NUL is left")
}

/// Writes a result to memory that may not be initialised.
pub(crate) unsafe fn give<T>(result: *mut T, name: &str, value: T) -> Result<()> {
    ensure!(!result.is_null(), "{name} is null");
    unsafe { result.write(value) };
    Ok(())
}

/// Gives the caller a new handle, or null if `make` fails.
pub(crate) unsafe fn create<T>(
    result: *mut *mut T,
    name: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    unsafe {
        give(result, name, std::ptr::null_mut())?;
        give(result, name, Box::into_raw(Box::new(make()?)))
    }
}

/// Frees a handle unless it is null, and sets it to null.
pub(crate) unsafe fn destroy<T>(handle: *mut *mut T, name: &str) -> Result<()> {
    let owned = std::mem::take(unsafe { borrow_mut(handle, name) }?);
    if !owned.is_null() {
        drop(unsafe { Box::from_raw(owned) });
    }
    Ok(())
}

/// One of a handle's items.
pub(crate) fn item<'a, T>(items: &'a [T], index: usize, kind: &str) -> Result<&'a T> {
    items
        .get(index)
        .with_context(|| format!("there is no {kind} {index}, of {} in all", items.len()))
}
