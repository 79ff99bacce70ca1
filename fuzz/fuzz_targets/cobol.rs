//! A program or a copybook, from its bytes to what `analyze` and `layout` print.
#![no_main]

use cobol_verify::hina::classify;
use cobol_verify::program::{LoadOptions, Program};
use cobol_verify::report::structure::{Analysis, Layouts};
use cobol_verify::syntax::ReadOptions;
use cobol_verify_fuzz::{fixture, has, saved};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let read = ReadOptions { copybooks: vec![fixture("demo/copy"), fixture("job/copy")], ..Default::default() };
    let path = saved("FUZZ.cbl", source);
    if !has(source, "DIVISION") {
        _ = Layouts::read(&path, &read).map(|layouts| layouts.to_string());
    } else if let Ok(program) = Program::load(&path, &LoadOptions { read, ..Default::default() }) {
        _ = Analysis::of(&program, || Ok(classify(&program)), true).map(|analysis| analysis.to_string());
    }
});
