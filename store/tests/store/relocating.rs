//! Entries in other homes: copied, and used in place.

use std::path::Path;

use hstore_spec::{DepTypes, EnvOp};
use hstore_store::verify::Problem;
use hstore_store::{Error, disk};
use insta::assert_snapshot;

use crate::support::{Home, package, run};

#[test]
fn a_copy_works_at_its_new_root_under_the_same_record() {
    let (old, new) = (
        Home::named("a"),
        Home::named("a much longer, accented hôme"),
    );
    let script = r#"echo 'int puts(const char *); const char *volatile path = PLACE; int main() { puts(path); }' |
                    cc -xc - -DPLACE="\"$out/lib/foo\"" -o program; ln -s "$out/program" link"#;
    let mut toy = package("toy", script);
    toy.environment.push(EnvOp::Set {
        name: "TOY".into(),
        value: old.store.path_of(&toy.id()).display().to_string(),
    });
    let original = old.add(&toy);
    let copy = new.lease().copy(&original).unwrap().publish().unwrap();
    drop(old);
    assert_eq!(copy.record().as_bytes(), original.record().as_bytes());
    assert_eq!(
        Path::new(&run(copy.path().join("link"), &[])),
        copy.path().join("lib/foo")
    );
    assert_eq!(
        copy.run_environment().unwrap(),
        [EnvOp::Set {
            name: "TOY".into(),
            value: copy.path().display().to_string()
        }]
    );
    new.assert_sound();
}

#[test]
fn a_receiver_takes_nothing_but_what_the_record_describes() {
    let (source, home) = (Home::new(), Home::new());
    let record = source
        .add(&package("toy", "echo sound >file"))
        .record()
        .clone();
    let receiver = home.lease().receive(record).unwrap();
    receiver
        .symlink(Path::new("exit"), &home.scratch(""))
        .unwrap();
    let paths = [
        "../escaped",
        "/escaped",
        "exit/escaped",
        "exit",
        ".hstore/record.json",
    ];
    let refusals = paths.map(|path| {
        receiver
            .file(Path::new(path), false, &b""[..])
            .unwrap_err()
            .to_string()
    });
    assert_snapshot!(refusals.join("\n"), @r"
    `../escaped` would lie outside the entry
    `/escaped` would lie outside the entry
    `exit/escaped` is not in a directory of the entry
    `exit` occurs twice
    `.hstore/record.json` occurs twice
    ");
    assert!(matches!(
        receiver.file(Path::new("endless"), false, std::io::repeat(0)),
        Err(Error::WrongContents(_))
    ));
    assert!(matches!(receiver.finish(), Err(Error::WrongContents(_))));
    assert!(!home.scratch("escaped").exists() && home.store.entries().unwrap().is_empty());
}

#[test]
fn an_entry_on_a_site_s_store_is_pointed_home_when_the_site_collects() {
    let (site, spare) = (Home::named("site"), Home::named("spare"));
    let home = Home::on(&site);
    let library = site.add(&package("library", "touch file"));
    let saved = spare.lease().copy(&library).unwrap().publish().unwrap();
    let program = home
        .add(&package("program", r#"echo "$library $out" >paths"#).needs(&library, DepTypes::RUN));
    let generation = home.install(&[&program]).unwrap().to;
    assert_eq!(
        home.store.closure(std::slice::from_ref(&program)).unwrap(),
        [library.clone(), program.clone()]
    );
    home.assert_sound();

    assert_eq!(site.collect(), ["library"]);
    assert_eq!(generation.collected_upstream(), [library.id()]);
    assert!(matches!(
        home.problems()[..],
        [
            Problem::Stranded(_),
            Problem::Missing { .. },
            Problem::Generation(..)
        ]
    ));
    let lease = home.lease();
    let own = lease.copy(&saved).unwrap().publish().unwrap();
    lease.copy(&program).unwrap().replace().unwrap();
    let profile = home.store.profile("default").unwrap();
    profile.repair(&lease, 1).unwrap();
    let paths = fs_err::read_to_string(profile.path().join("paths")).unwrap();
    assert_eq!(
        paths,
        format!("{} {}\n", own.path().display(), program.path().display())
    );
    assert!(profile.path().join("file").exists());
    assert!(
        disk::names(&site.store.root().join("work"))
            .unwrap()
            .is_empty()
    );
    home.assert_sound();
}
