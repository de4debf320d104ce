//! What sealing changes, finds and refuses.

use std::os::unix::fs::MetadataExt;

use hstore_spec::{DepTypes, EnvOp};
use hstore_store::disk::{self, FIXED_TIME};
use insta::assert_snapshot;
use walkdir::WalkDir;

use crate::support::{Home, package, references, run, shown};

#[test]
fn an_entry_has_no_write_or_setuid_bit_and_one_time() {
    let home = Home::new();
    let script = "umask 077; mkdir bin closed .hstore; echo >bin/x; chmod 4777 bin/x; echo >closed/data
                  chmod 0 closed/data closed; chmod 2777 bin; ln -s bin/x link; echo forged >.hstore/record.json";
    let entry = home.add(&package("toy", script));
    let lines = WalkDir::new(entry.path())
        .sort_by_file_name()
        .into_iter()
        .map(|found| {
            let (found, top) = (found.unwrap(), entry.path());
            let metadata = found.metadata().unwrap();
            assert_eq!(metadata.mtime(), FIXED_TIME, "{}", found.path().display());
            format!(
                "{:o} ./{}\n",
                metadata.mode() & 0o7777,
                found.path().strip_prefix(top).unwrap().display()
            )
        });
    assert_snapshot!(lines.collect::<String>(), @r"
    555 ./
    555 ./.hstore
    444 ./.hstore/package.py
    444 ./.hstore/record.json
    555 ./bin
    555 ./bin/x
    555 ./closed
    444 ./closed/data
    777 ./link
    ");
    home.assert_sound();
}

#[test]
fn a_special_file_or_a_linked_prefix_is_refused_and_leaves_nothing() {
    let home = Home::new();
    let refusal = |script| shown(&home.seal(&package("toy", script)).unwrap_err());
    assert_snapshot!(refusal("mkdir run; mkfifo run/pipe"), @r"
    the build installed `run/pipe`, which is a FIFO
    hint: an entry holds only files, directories and links; remove it in the recipe
    ");
    assert_snapshot!(refusal(r#"here=$PWD; cd ..; rmdir "$here"; ln -s . "$here""#), @"the build left no directory at its prefix");
    assert!(
        disk::names(&home.store.root().join("work"))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn links_that_a_build_made_do_not_lead_sealing_outside() {
    let home = Home::new();
    let outside = home.scratch("outside/file");
    disk::write(&outside, "before").unwrap();
    let mode =
        || [&outside, &home.scratch("outside")].map(|path| fs_err::metadata(path).unwrap().mode());
    let before = mode();
    let script = format!(
        "ln {0} hard; ln -s {0} soft; ln -s $(dirname {0}) .hstore",
        outside.display()
    );
    let entry = home.add(&package("toy", &script));
    assert_eq!(mode(), before);
    fs_err::write(&outside, "after").unwrap();
    assert_eq!(
        fs_err::read_to_string(entry.path().join("hard")).unwrap(),
        "before"
    );
    assert_eq!(disk::names(&home.scratch("outside")).unwrap(), ["file"]);
}

#[test]
fn references_are_what_is_declared_and_what_is_named() {
    let home = Home::new();
    let [unused, text, link, zipped, variable, declared] =
        ["unused", "text", "link", "zipped", "variable", "declared"]
            .map(|name| home.add(&package(name, ":")));
    // The hash lies across the end of the first chunk that is read.
    let script = r#"{ head -c 130830 /dev/zero; echo "$text"; head -c 999 /dev/zero; } >file
                    ln -s "$link" link; basename "$zipped" | gzip >file.gz; echo "$out" >self"#;
    let mut toy = package("toy", script).needs(&declared, DepTypes::RUN);
    for tool in [&unused, &text, &link, &zipped, &variable] {
        toy = toy.needs(tool, DepTypes::BUILD);
    }
    toy.environment.push(EnvOp::Set {
        name: "TOOL".into(),
        value: variable.path().display().to_string(),
    });
    let toy = home.add(&toy);
    assert_eq!(
        references(&toy),
        ["declared", "link", "text", "variable", "zipped"]
    );
    assert_eq!(toy.record().bound, None);
}

#[test]
fn a_wrapper_is_replaced_in_text_but_not_in_binaries() {
    let home = Home::new();
    let mut toy = package(
        "toy",
        r"echo CC=/w/gcc CXX=/w/gcc++ >text; printf '/w/gcc\0' >binary",
    );
    toy.options.replacements = vec![
        ("/w/gcc".into(), "/usr/bin/gcc".into()),
        ("/w/gcc++".into(), "g++".into()),
    ];
    let toy = home.add(&toy);
    assert_eq!(
        fs_err::read_to_string(toy.path().join("text")).unwrap(),
        "CC=/usr/bin/gcc CXX=g++\n"
    );
    assert_eq!(
        fs_err::read_to_string(toy.path().join("binary")).unwrap(),
        "/w/gcc\0"
    );
}

#[test]
fn a_script_with_a_long_interpreter_runs_with_its_switch() {
    let home = Home::new();
    let script = r#"long=$(printf %0170d 0); mkdir $long
        ln -s "$(command -v perl)" /bin/sh $long
        ln -s "$(python3 -c 'import sys; print(sys.executable)')" $long/python3
        printf '#!%s -w\nprint "$^W @ARGV"' "$out/$long/perl" >perl
        printf '#!%s -u\necho "$-" "$@"' "$out/$long/sh" >sh
        printf '#!%s -O\n# coding: latin-1\n"caf\351"\nfrom __future__ import division\nimport sys\n' "$out/$long/python3" >python
        echo 'print(sys.flags.optimize, ascii(__doc__), *sys.argv[1:])' >>python
        chmod +x perl sh python"#;
    let toy = home.add(&package("toy", script));
    for (name, expected) in [
        ("perl", "1 a  $b"),
        ("sh", "u a  $b"),
        ("python", r"1 'caf\xe9' a  $b"),
    ] {
        let text = fs_err::read(toy.path().join(name)).unwrap();
        assert!(text.iter().position(|&byte| byte == b'\n').unwrap() <= 127);
        assert_eq!(run(toy.path().join(name), &["a  $b"]), expected);
    }
}

#[test]
fn a_library_must_be_found_in_the_closure() {
    let home = Home::new();
    let library = home.add(&package(
        "library",
        "mkdir lib; echo 'int f() { return 0; }' | cc -shared -fPIC -xc - -o lib/libf.so",
    ));
    let program = |flags: &str| {
        let script = format!(
            r#"mkdir bin; echo 'int f(); int main() {{ return f(); }}' | cc -xc - -L"$library/lib" -lf {flags} -o bin/a; cp bin/a bin/b"#
        );
        package("program", &script).needs(&library, DepTypes::LINK)
    };
    assert_snapshot!(shown(&home.seal(&program("")).unwrap_err()), @r"
    the installed files need libraries that none of their dependencies gives them
      libf.so, needed by bin/a and 1 more
    hint: a library that only the host can have belongs in the recipe's `unresolved_libraries`
    ");
    assert!(home.seal(&program(r#"-Wl,-rpath,"$library/lib""#)).is_ok());
    assert!(
        home.seal(&program(
            r#"-Wl,-rpath,'$ORIGIN/../../'"${library##*/}/lib""#
        ))
        .is_ok()
    );
    let mut excused = program("");
    excused.options.unresolved_libraries.push("libf.*".into());
    assert!(home.seal(&excused).is_ok());
}

#[test]
fn a_root_that_replacement_would_miss_binds_the_entry() {
    let home = Home::new();
    let hiding_places = [
        ("split", r#"echo "$out" | fold -w 40 >split"#),
        ("file.gz", r#"echo "$out" | gzip >file.gz"#),
        (
            "file.zip",
            r#"echo "$out" >text; python3 -m zipfile -c file.zip text"#,
        ),
        (
            "debug.o",
            r#"echo 'int x;' | cc -g3 -gz -c -xc - -DPLACE="$out" -o debug.o"#,
        ),
        (
            "libx.a",
            r#"echo 'int x;' | cc -g3 -gz -c -xc - -DPLACE="$out" -o x.o; ar rc libx.a x.o; rm x.o"#,
        ),
    ];
    for (file, script) in hiding_places {
        let sealed = home.seal(&package("toy", script)).unwrap();
        assert_eq!(
            sealed
                .record()
                .bound
                .as_ref()
                .map(|binding| binding.file.as_str()),
            Some(file)
        );
        assert!(home.store.can_receive(sealed.record()));
        assert!(!Home::new().store.can_receive(sealed.record()));
    }
}
