//! A project's file, or Spack's settings, are read or refused with a message.

use hstore_project::{Import, Interpolation, Project};

pub(crate) fn check(bytes: &[u8]) {
    // It could name any file of this machine.
    if String::from_utf8_lossy(bytes).contains("include") {
        return;
    }
    let interpolation = Interpolation {
        variables: [("os", "debian12".into())].into(),
        environment: [("HOME".into(), "/nonexistent".into())].into(),
        condition: Box::new(|text| Ok(text.len() % 2 == 0)),
        fetch: Box::new(|_| Err("there is no network".into())),
    };
    for name in ["hstore.toml", "spack.yaml"] {
        let (_scratch, path) = crate::scratch_file(name, bytes);
        let project = Project::read(&path, &Default::default(), &interpolation).err();
        for error in project.into_iter().chain(Import::read(&path, &interpolation).err()) {
            assert!(!error.to_string().is_empty());
        }
    }
}
