//! Any text is refused with its mistake underlined, or is a spec that prints back equal.

use hstore_spec::{Spec, parse_request};

pub(crate) fn check(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    match parse_request(text) {
        Ok(specs) => specs.iter().for_each(check_spec),
        Err(error) => assert!(error.to_string().ends_with('^')),
    }
    // Recipes' specs are read without the leniency that people get.
    if let Ok(spec) = text.parse() {
        check_spec(&spec);
    }
}

fn check_spec(spec: &Spec) {
    assert_eq!(spec.to_string().parse().as_ref(), Ok(spec));
    assert!(spec.satisfies(spec), "{spec}");
}
