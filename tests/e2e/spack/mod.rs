//! What Spack has built, locked and set up.

mod caches;
mod import;
mod locks;
mod tools;
mod toy;
mod trees;

use serde_json::json;

pub(crate) use self::tools::check_bucket;
use self::toy::{Spack, node};
use crate::site::{Site, recipe};

/// A library that reads its answer from its own prefix, if `$where` compiles that in.
const LIB: &str = r#"mkdir lib include share
echo 'const char *answer(void);' > include/answer.h
echo 'const char *answer(void) { return WHERE; }' | cc -shared -fPIC -o lib/libanswer.so.1 -Wl,-soname,libanswer.so.1 "-DWHERE=\"$where\"" -x c -
ln -s $out/lib/libanswer.so.1 lib/libanswer.so
echo "prefix=$out" > share/lib.pc"#;

/// A program that prints that answer, and a script that Spack's sbang runs.
const APP: &str = r#"mkdir bin
printf '#include <stdio.h>\n#include <answer.h>\nint main(void) { puts(answer()); }' |
    cc -o bin/app -I$lib/include -x c - -L$lib/lib -lanswer -Wl,-rpath,$lib/lib
printf '#!/bin/sh %s\n#!/bin/sh\necho "$APP_HOME" | grep -qx %s && cat %s/share/lib.pc\n' $sbang $out $lib > bin/script
chmod +x bin/script"#;

/// The recipes of `lib` and `app`, whose builds say that hstore made them, and of `user`, which Spack
/// has not built.
fn site() -> Site {
    let lib = recipe("lib")
        .version("2.0")
        .version("1.0")
        .needs("c", "build");
    let lib = lib.body("variant('fast', default=False)");
    let app = |name: &str| {
        let script = APP.lines().take(3).collect::<Vec<_>>().join("\n");
        let script = script.replace("bin/app", &format!("bin/{name}"));
        (recipe(name).needs("c", "build").depends_on("lib"))
            .install("env['lib'] = spec['lib'].prefix")
            .shell(&format!("cd $out\n{script}"))
    };
    let hook = "def setup_run_environment(self, env):\n    env.set('APP_HOME', self.prefix)";
    Site::new()
        .with(lib.shell(&format!("cd $out; where=\"hstore's $version\"\n{LIB}")))
        .with(app("app").body(hook))
        .with(app("user"))
}

/// A Spack that has built `lib@1.0+fast` and `app`. With padding, `lib` has its prefix compiled in.
fn spack(site: &Site, is_padded: bool) -> Spack<'_> {
    let mut spack = Spack::new(site, is_padded);
    let answer = if is_padded {
        "$out/share/answer"
    } else {
        "spack"
    };
    let lib = node("lib", "1.0", json!({"fast": true}));
    spack.install(lib, &[], &format!("where={answer}\n{LIB}"));
    spack.install(node("app", "1.0", json!({})), &["lib"], APP);
    spack
}
