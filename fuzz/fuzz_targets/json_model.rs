#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| karush_fuzz::model(bytes, svm::io::ModelFormat::Json));
