#![no_main]

// The file's name, from the environment, picks the parser.
static NAME: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| std::env::var("NAME").expect("NAME is set"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| multibeam::fuzz::recording(&NAME, bytes));
