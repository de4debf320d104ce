//! Run environments are recorded in a sandbox, and must suit whoever uses them.

use insta::assert_snapshot;

use super::{in_shell, sets};
use crate::site::{Recipe, Site, recipe};

/// A package whose run environment comes from a script. Its build has some of those variables too.
fn sourced() -> Recipe {
    let script = r#"cat > $out/vars.sh <<END
export DIR=\$HOME/app SCRATCH=/space/\$USER MODE=fast TZ=UTC
export PLUGINS=$out/plugins\${PLUGINS:+:\$PLUGINS} OPTIONS="\$OPTIONS -x"
END"#;
    let hooks = r#"def setup_build_environment(self, env):
    env.set("MODE", "fast")
def setup_run_environment(self, env):
    env.extend(EnvironmentModifications.from_sourcing_file(self.prefix.join("vars.sh")))
    env.set("SOURCE", self.stage.source_path)
    env.set("COMPILER", spack_cc)"#;
    recipe("app").needs("c", "build").body(hooks).shell(script)
}

#[test]
fn a_sourced_file_gives_the_users_own_values_and_none_of_the_builds() {
    let site = Site::new()
        .with(sourced())
        .env("USER", "ada")
        .env("PLUGINS", "/own")
        .env("OPTIONS", "-own");
    site.ok("install app");
    site.write(
        "show",
        r#"echo "$DIR $SCRATCH $MODE $TZ $PLUGINS $OPTIONS ${SOURCE-unset} ${COMPILER%/*}""#,
    );
    let script = r#"hstore -q run app -- sh show
        eval "$(hstore profile env)"; eval "$(hstore profile env)"; sh show
        HOME=/home/bob hstore run -- printenv DIR"#;
    assert_snapshot!(in_shell(&site, &["bash", "-e"], script), @r"
    [SITE]/user/app /space/ada fast UTC [STORE]/[HASH]-app-1.0/plugins:/own -own -x unset /usr/bin
    [SITE]/user/app /space/ada fast UTC [STORE]/[HASH]-app-1.0/plugins:/own -own -x unset /usr/bin
    /home/bob/app
    ");
}

#[test]
fn an_external_has_the_run_environment_of_its_recipe() {
    let hook = r#"env.set("KIT_HOME", self.prefix); env.prepend_path("KIT_PATH", "/usr/lib")"#;
    let site = Site::new()
        .with(sets(recipe("kit"), hook))
        .with(recipe("app").depends_on("kit"));
    site.write("kit/README", "");
    site.ok("host add kit@1.0 --prefix kit");
    site.write("project/hstore.toml", r#"roots = ["kit"]"#);
    let script = r#"show() { hstore -q run "$@" -- sh -c 'echo $KIT_HOME $KIT_PATH'; }
        show kit; show app
        hstore -q install kit; (eval "$(hstore profile env)"; echo $KIT_HOME)
        cd project; hstore -q sync >/dev/null; show"#;
    assert_snapshot!(in_shell(&site, &["bash", "-e"], script), @r"
    [SITE]/kit
    [SITE]/kit
    [SITE]/kit
    [SITE]/kit
    ");
}
