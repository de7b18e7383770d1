//! The committed header is the one that cbindgen writes. The library itself is tested from C.

use std::path::Path;

#[test]
fn the_header_follows_the_source() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs"));
    let (bindings, header) = (builder.generate().unwrap(), folder.join("include/tract_random.h"));
    if std::env::var_os("WRITE_HEADER").is_some() {
        bindings.write_to_file(&header);
    }
    let mut written = Vec::new();
    bindings.write(&mut written);
    assert!(std::fs::read(header).unwrap() == written, "run this test with WRITE_HEADER=1");
}
