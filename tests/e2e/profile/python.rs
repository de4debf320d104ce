//! A profile or a project with Python is a virtual environment.

use insta::assert_snapshot;

use super::{Background, in_shell, sets, wait_until};
use crate::site::{Recipe, Site, recipe};

const LOAD: &str = r#"eval "$(hstore profile env)""#;

/// A package with the module `NAME`, its metadata, and a script that prints its `VERSION`.
pub(super) fn package(name: &str) -> Recipe {
    let install = format!(
        r##"import sys
site = join_path(prefix.lib, "python%d.%d" % sys.version_info[:2], "site-packages")
metadata = join_path(site, "{name}-%s.dist-info" % spec.version)
mkdirp(metadata, prefix.bin)
python = spec["python-venv"].prefix.bin.python3
for path, text in [
    (join_path(site, "{name}.py"), "VERSION = '%s'" % spec.version),
    (join_path(metadata, "METADATA"), "Metadata-Version: 2.1\nName: {name}\nVersion: %s" % spec.version),
    (prefix.bin.{name}, "#!%s\nimport {name}; print({name}.VERSION)" % python),
]:
    with open(path, "w") as file:
        print(text, file=file)
set_executable(prefix.bin.{name})"##
    );
    recipe(&format!("py-{name}"))
        .body(r#"extends("python")"#)
        .install(&install)
}

/// A site whose `python` is an entry that leads to the machine's, with `py-first` and `py-second`.
pub(super) fn site() -> Site {
    let python = recipe("python")
        .body("extendable = True")
        .shell("mkdir $out/bin; ln -s /usr/bin/python3 $out/bin/");
    let venv = recipe("python-venv")
        .body(r#"extends("python")"#)
        .shell("/usr/bin/python3 -m venv --without-pip $out");
    Site::new()
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .with(python)
        .with(venv)
        .with(package("first").version("1").version("2"))
        .with(package("second"))
}

#[test]
fn its_python_sees_its_packages_with_no_variable_and_no_other_python_does() {
    let external = site();
    external.ok("host add python@1.0 --prefix /usr --file /usr/bin/python3");
    for site in [site(), external] {
        site.ok("install py-first");
        let script = format!(
            r#"{LOAD}; echo "${{PYTHONPATH-unset}}"
            python -I -B -c 'import first, sys; print(first.VERSION, sys.prefix)'
            env -i "$(python -c 'import sys; print(sys.executable)')" -B -c 'import first'
            first; python "$(command -v first)"
            python -m venv --without-pip own
            own/bin/python -c 'import first' 2>&1 | tail -1
            /usr/bin/python3 -c 'import first' 2>&1 | tail -1
            . "$(hstore profile path)/bin/activate"; echo $VIRTUAL_ENV; hstore -q verify"#
        );
        insta::allow_duplicates! {
            assert_snapshot!(in_shell(&site, &["bash", "-e"], &script), @r"
            unset
            2 [SITE]/home/profiles/default
            2
            2
            ModuleNotFoundError: No module named 'first'
            ModuleNotFoundError: No module named 'first'
            [SITE]/home/profiles/default
            ");
        }
    }
}

#[test]
fn a_project_does_not_see_the_packages_of_a_loaded_profile() {
    let site = site();
    site.ok("install py-first");
    site.write("project/hstore.toml", r#"roots = ["py-second"]"#);
    let script = format!(
        r#"{LOAD}; cd project; hstore -q sync >/dev/null
        hstore run -- sh -c 'echo "${{PYTHONPATH-unset}}"; second; python -Ic "import second, first"' 2>&1 | sed -n '1,2p;$p'
        cd ..; hstore -q run py-second -- second"#
    );
    assert_snapshot!(in_shell(&site, &["bash", "-e"], &script), @r"
    unset
    1.0
    ModuleNotFoundError: No module named 'first'
    1.0
    ");
}

#[test]
fn an_environment_on_top_follows_the_profile_and_has_the_last_word() {
    let site = site();
    site.ok("install py-first@1");
    let script = format!(
        r#"{LOAD}; python -m venv --system-site-packages --without-pip top; . top/bin/activate
        show() {{ python -Ic 'import first; print(first.VERSION)'; (cd top/lib/*/site-packages; echo *.dist-info); }}
        show; hstore -q install py-first@2 py-second; hstore -q profile prune; show
        echo 'VERSION = "own"' > "$(echo top/lib/*/site-packages)/first.py"; show
        hstore -q profile delete default; python -c '' 2>&1 | cut -d' ' -f1-6"#
    );
    assert_snapshot!(in_shell(&site, &["bash", "-e"], &script), @r"
    1
    first-1.dist-info
    2
    first-2.dist-info second-1.0.dist-info
    own
    first-2.dist-info second-1.0.dist-info
    warning: [SITE]/top lies on top of
    hint: make it again with `python
    ");
}

#[test]
fn pip_explains_where_wheels_go() {
    let site = site();
    site.ok("install py-first");
    let refusal = in_shell(&site, &["bash"], &format!("{LOAD}; pip install x")).to_string();
    assert_snapshot!(refusal, @r"
    --- stderr
    error: this Python belongs to an hstore profile, which pip cannot change
    hint: `hstore install py-NAME` adds a package; in a project, add it to the roots and `hstore sync`
    hint: for wheels, make an environment on top, which sees the profile's packages too:
            python -m venv --system-site-packages .venv && . .venv/bin/activate
    --- exit 1
    ");
    site.add(package("pip"));
    site.ok("install py-pip");
    for command in ["pip -q install x", "python -BIm pip uninstall x"] {
        assert_eq!(site.run(&format!("run -- {command}")).to_string(), refusal);
    }
    for command in ["list", "install --target=here x", "help install"] {
        assert_eq!(site.ok(&format!("run -- pip {command}")), "1.0");
    }
}

#[test]
fn kernels_other_folders_and_programs_that_start_python_find_the_packages() {
    let kernel = package("kernel").shell(
        r#"mkdir -p $out/share/jupyter/kernels/python3
        echo '{"argv": ["'$(sed -n 's/^#!//p' $out/bin/kernel)'", "-m", "kernel"]}' > $out/share/jupyter/kernels/python3/kernel.json"#,
    );
    let app = recipe("app").needs("py-first", "run").shell(
        r#"mkdir $out/bin $out/modules; echo 'VERSION = 3' > $out/modules/app.py
        printf '#!/bin/sh\n/usr/bin/python3 -Bc "import app, first; print(app.VERSION, first.VERSION)"' > $out/bin/app
        chmod +x $out/bin/app"#,
    );
    let app = sets(
        app,
        r#"env.prepend_path("PYTHONPATH", self.prefix.modules)"#,
    );
    let kernel = sets(
        kernel,
        r#"env.prepend_path("JUPYTER_PATH", self.prefix.share.jupyter)"#,
    );
    let site = site().with(kernel).with(app);
    site.ok("install py-kernel app");
    let script = format!(
        r#"{LOAD}; echo "${{PYTHONPATH-unset}}"; env -i "$(command -v app)"; python -c 'import app'"#
    );
    assert_eq!(
        in_shell(&site, &["bash", "-e"], &script).success(),
        "unset\n3 2"
    );
    let file = site.ok("run -- printenv JUPYTER_PATH") + "/kernels/python3/kernel.json";
    let kernel: serde_json::Value = serde_json::from_slice(&fs_err::read(file).unwrap()).unwrap();
    assert_eq!(
        kernel["argv"],
        serde_json::json!(["python", "-m", "kernel"])
    );
}

#[test]
fn a_running_command_keeps_its_generation() {
    let site = site();
    site.ok("install py-first@1");
    let script = "touch started; while [ -e started ]; do sleep 0.02; done; first >&2";
    let mut running = Background::start(site.command("run -- sh -c").arg(script));
    wait_until("the command starts", || site.path("started").exists());
    site.ok("install py-first@2");
    assert_eq!(site.json("profile prune --json")["generations"][0], 1);
    assert_eq!(site.run("profile switch 1").code, Some(1));
    site.ok("profile delete default");
    site.ok("gc");
    assert_eq!(site.json("profile list --json"), serde_json::json!([]));
    fs_err::remove_file(site.path("started")).unwrap();
    assert_eq!(running.succeed(), "1\n");
    site.ok("gc");
    assert_eq!(site.ok("list"), "");
    assert!(!site.home().join("profiles/.generations/default").exists());
}

#[test]
fn no_open_copy_of_a_restricted_script_is_in_any_generation() {
    let site = site();
    let restrict =
        |name: &str| site.ok(&format!("config set packages.{name}.permissions.read user"));
    restrict("py-second");
    site.ok("install py-first py-second");
    let open_copies =
        "grep -rlE 'print.(first|second).VERSION' home/profiles | xargs -r stat -c %a";
    assert_eq!(in_shell(&site, &["sh", "-e"], open_copies).success(), "555");
    restrict("py-first");
    site.realise("py-first");
    let script = format!("{open_copies}; {LOAD}; first; second; hstore -q verify");
    assert_eq!(
        in_shell(&site, &["bash", "-e"], &script).success(),
        "500\n2\n1.0"
    );
}
