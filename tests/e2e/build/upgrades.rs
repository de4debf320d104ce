//! What changes under a command while its builds wait.

use super::{gated, in_c};
use crate::profile::Background;
use crate::site::{HSTORE, Site};

#[test]
fn a_waiting_build_goes_on_as_planned_though_hstore_and_its_recipe_are_replaced() {
    let site = Site::new().with(gated("first"));
    let second = |word: &str| {
        let script = format!("echo 'int main() {{}}' | cc -xc -; touch $out/{word}");
        in_c("second").depends_on("first").shell(&script)
    };
    for tier in ["namespaces", "landlock"] {
        site.add(second("planned"));
        let installed = site.path(tier);
        if fs_err::hard_link(HSTORE, &installed).is_err() {
            fs_err::copy(HSTORE, &installed).unwrap();
        }
        let mut command = site.program(&installed);
        command.args(["install", "--fresh", "--sandbox", tier, "second"]);
        let mut running = Background::start(&mut command);
        site.await_gate("first");
        fs_err::rename(site.write("new", "another release"), &installed).unwrap();
        site.add(second("edited"));
        site.open_gate("first");
        running.succeed();
        assert!(site.home().join("profiles/default/planned").exists());
    }
}
