//! The copies of the host's files, in a home that has its own.

use insta::assert_snapshot;

use super::attempts;
use crate::profile::in_shell;
use crate::site::Site;

/// Copying the base takes seconds, so one test takes one copy through all that can befall it.
#[test]
fn no_build_sees_a_damaged_base_and_nodes_that_differ_survey_once_each() {
    let site = Site::new().env("HSTORE_BASE_DIR", "");
    for name in ["first", "second"] {
        let look = [("see it", "test -s /usr/include/*/sys/inotify.h")];
        site.add(attempts(name, &look));
    }
    let script = r#"
        hstore -q realise first > /dev/null
        header=$(echo home/host/layers/*/usr/include/*/sys/inotify.h)
        tell() { echo "\$ $*"; hstore "$@" 2>&1 | sed 's,/[^/]*-linux-gnu/,/,' | grep "$wanted"; }

        wanted=inotify
        rm $header; tell verify; tell realise second
        cat "$(hstore realise second)/report"
        : > $header; tell doctor; hstore -q verify

        surveyed() { stat -c %y home/host/system.json; }
        on_the_other_node() { unshare -rm sh -c 'mount -t tmpfs none /var/lib/dpkg; "$@"' sh "$@"; }
        on_the_other_node hstore host list > /dev/null; before=$(surveyed)
        for node in env on_the_other_node env; do $node hstore host list > /dev/null; done
        test "$before" = "$(surveyed)""#;
    assert_snapshot!(in_shell(&site, &["sh", "-e"], script), @"
    $ verify
    the base: /usr/include/sys/inotify.h is missing
    $ realise second
        Repaired the base, where /usr/include/sys/inotify.h is missing
    can see it
    $ doctor
                        repaired the base, where /usr/include/sys/inotify.h has changed
    ");
}
