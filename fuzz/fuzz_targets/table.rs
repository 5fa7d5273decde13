#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| karush_fuzz::data(bytes, svm::io::DataFormat::Table));
