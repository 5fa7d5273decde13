#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| karush_fuzz::problem(bytes, qp::io::Format::Lp));
