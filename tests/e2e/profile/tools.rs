//! `profile env` in the shells that a machine does not have by default.

use super::environment::values_arrive_unchanged;

#[test]
#[ignore = "needs zsh; run by .ci/run"]
fn values_arrive_unchanged_in_zsh() {
    values_arrive_unchanged(&["zsh", "-fu"], r#"eval "$(hstore profile env)""#);
}

#[test]
#[ignore = "needs fish; run by .ci/run"]
fn values_arrive_unchanged_in_fish() {
    values_arrive_unchanged(&["fish", "--no-config"], "hstore profile env | source");
}

#[test]
#[ignore = "needs tcsh; run by .ci/run"]
fn values_arrive_unchanged_in_tcsh() {
    values_arrive_unchanged(&["tcsh", "-f"], r#"eval "`hstore profile env`""#);
    values_arrive_unchanged(
        &["tcsh", "-f"],
        "hstore profile env >! code.csh\nsource code.csh",
    );
}
