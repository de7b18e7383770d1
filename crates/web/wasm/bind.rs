//! `bind MODULE.wasm FOLDER NAME` writes `NAME_bg.wasm` and `NAME.bindings.js`.
//!
//! It is wasm-bindgen as a library, which `Cargo.lock` keeps at the version that the module needs.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let [_, module, folder, name] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: bind MODULE.wasm FOLDER NAME");
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).no_modules(true)?.remove_producers_section(true);
    let mut output = bindgen.generate_output()?;
    // Each session has an instance of its own, so the bindings become a function that makes a new set.
    let script =
        format!("export default function bind() {{\n{}\nreturn wasm_bindgen;\n}}\n", output.js());
    let folder = Path::new(folder);
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{name}.bindings.js")), script)?;
    Ok(fs::write(folder.join(format!("{name}_bg.wasm")), output.wasm_mut().emit_wasm())?)
}
