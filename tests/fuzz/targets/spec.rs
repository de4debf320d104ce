//! Any text is refused with its mistake underlined, or is a spec that prints back equal.

#![no_main]
#![allow(clippy::disallowed_methods, reason = "the fuzzer writes its own files")]

use hstore_spec::{Spec, parse_request};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match parse_request(text) {
        Ok(specs) => specs.iter().for_each(check),
        Err(error) => assert!(error.to_string().ends_with('^')),
    }
    // Recipes' specs are read without the leniency that people get.
    if let Ok(spec) = text.parse() {
        check(&spec);
    }
});

fn check(spec: &Spec) {
    assert_eq!(spec.to_string().parse().as_ref(), Ok(spec));
    assert!(spec.satisfies(spec), "{spec}");
}
