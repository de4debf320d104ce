//! Users who may write nothing, or start few processes.

use super::{ADA, Centre, EVE};
use crate::store::small_stack;

/// Makes the machine seem to have 64 processors.
const PROCESSORS: &str = r#"
int sched_getaffinity(int process, unsigned long size, unsigned long *mask) {
    __builtin_memset(mask, 0, size);
    *mask = -1;
    return 0;
}"#;

#[test]
#[ignore = "needs root, whom no limit binds; run by .ci/run"]
fn a_user_with_few_processes_builds_and_one_with_none_to_spare_runs_from_anothers_home() {
    let centre = Centre::new(small_stack());
    centre.0.write("processors.c", PROCESSORS);
    // No other test has this user's number, and so takes from the limit.
    let (ada, eve) = (
        super::User { id: 61005, ..ADA },
        super::User { id: 61006, ..EVE },
    );
    centre.ok(ADA, "cc -shared -fPIC processors.c -o stack/64.so");
    let all = r#"export LD_PRELOAD=$PWD/stack/64.so; ulimit -u 24
        hstore install app; hstore key generate ada > /dev/null; hstore cache push stack/cache app
        hstore verify; hstore gc; hstore run -- app"#;
    assert_eq!(centre.ok(ada, all), "lib 1.0\napp 1.0");
    for specs in ["", "lib"] {
        let run = format!(
            "export HSTORE_HOME=$PWD/home; ulimit -u 1; exec hstore run {specs} -- echo ran"
        );
        assert_eq!(centre.ok(eve, &run), "ran");
    }
}
