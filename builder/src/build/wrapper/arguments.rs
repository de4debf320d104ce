//! Takes the search paths out of a command line, so that they can be put in order.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::invocation::takes_value;
use super::role::Role;

/// It would turn the RPATH into a RUNPATH, which `LD_LIBRARY_PATH` overrides.
const NEW_DTAGS: &str = "--enable-new-dtags";

/// A command line, sorted by what each word is. Every list keeps the order of the line.
#[derive(Debug, Default)]
pub(super) struct Arguments {
    pub(super) includes: Vec<OsString>,
    pub(super) system_includes: Vec<OsString>,
    pub(super) library_folders: Vec<OsString>,
    pub(super) rpaths: Vec<OsString>,
    pub(super) others: Vec<OsString>,
    /// The last word for the linker was `-rpath`, so the next is its folder.
    expects_rpath: bool,
}

impl Arguments {
    /// `disarm` sees each option that is no search path and no other option's value.
    pub(super) fn parse(
        role: Role,
        words: Vec<OsString>,
        disarm: impl Fn(OsString) -> OsString,
    ) -> Self {
        let mut parsed = Self::default();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if role == Role::Linker && parsed.take_linker_word(&word) {
                continue;
            }
            if takes_value(role, &word) {
                match words.next() {
                    Some(value) => parsed.add_pair(word, value),
                    None => parsed.others.push(word),
                }
            } else if let Some(list) = word.as_bytes().strip_prefix(b"-Wl,") {
                parsed.add_linker_list(list);
            } else {
                parsed.add_word(disarm(word));
            }
        }
        // The tool has the better words for an option that lacks its value.
        if parsed.expects_rpath {
            let is_linker = role == Role::Linker;
            let word = if is_linker { "-rpath" } else { "-Wl,-rpath" };
            parsed.others.push(word.into());
        }
        parsed
    }

    /// The file that `-o` names.
    pub(super) fn output(&self) -> Option<&OsStr> {
        let pair = self.others.windows(2).rfind(|pair| pair[0] == "-o")?;
        Some(&pair[1])
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.others.iter().any(|word| word == option)
    }

    fn search_path(&mut self, option: &OsStr) -> Option<&mut Vec<OsString>> {
        match option.to_str()? {
            "-I" => Some(&mut self.includes),
            "-isystem" => Some(&mut self.system_includes),
            "-L" => Some(&mut self.library_folders),
            _ => None,
        }
    }

    fn add_pair(&mut self, option: OsString, value: OsString) {
        if let Some(path) = self.search_path(&option) {
            path.push(value);
        } else if option != "-Xlinker" || !self.take_linker_word(&value) {
            self.others.extend([option, value]);
        }
    }

    fn add_word(&mut self, word: OsString) {
        let bytes = word.as_bytes();
        if bytes.is_empty() || word == NEW_DTAGS {
            return;
        }
        for option in ["-I", "-isystem", "-L"] {
            if let Some(folder) = bytes.strip_prefix(option.as_bytes())
                && !folder.starts_with(b"-")
            {
                return self.add_pair(option.into(), OsStr::from_bytes(folder).into());
            }
        }
        self.others.push(word);
    }

    fn add_linker_list(&mut self, list: &[u8]) {
        let mut rest = OsString::from("-Wl");
        // NAG's `-Wl,-Wl,,X` passes through two drivers, and cannot be taken apart.
        let is_nested = list.starts_with(b"-Wl,");
        for word in list.split(|&byte| byte == b',').map(OsStr::from_bytes) {
            if is_nested || !(word.is_empty() || self.take_linker_word(word)) {
                rest.push(",");
                rest.push(word);
            }
        }
        if rest != "-Wl" {
            self.others.push(rest);
        }
    }

    /// A list is taken apart, so that a system folder in it can go last. One with an empty member is
    /// CMake's, which must find its own text again when it installs.
    fn add_rpath(&mut self, list: &[u8]) {
        let mut folders: Vec<_> = list.split(|&byte| byte == b':').collect();
        if folders.iter().any(|folder| folder.is_empty()) {
            folders = vec![list];
        }
        let folders = folders.into_iter().map(OsStr::from_bytes);
        self.rpaths.extend(folders.map(OsString::from));
    }

    /// Returns `true` if `word`, meant for the linker, was about the RPATH and has been dealt with.
    fn take_linker_word(&mut self, word: &OsStr) -> bool {
        let bytes = word.as_bytes();
        let joined = (bytes.strip_prefix(b"-rpath=")).or_else(|| bytes.strip_prefix(b"--rpath="));
        if std::mem::take(&mut self.expects_rpath) {
            self.add_rpath(bytes);
        } else if let Some(folder) = joined {
            self.add_rpath(folder);
        } else if word == "-rpath" || word == "--rpath" {
            self.expects_rpath = true;
        } else {
            return word == NEW_DTAGS;
        }
        true
    }
}
