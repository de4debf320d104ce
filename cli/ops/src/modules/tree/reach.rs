//! The proof that some `module load` leads to each module of a hierarchy.

use std::collections::{BTreeMap, BTreeSet};

use super::hierarchy::Need;
use super::{Error, Layout, Member, Neighbours, names};

impl Layout<'_> {
    /// Fails on the first module that nobody could load, and returns the doubts that remain.
    pub(super) fn prove_reach(&self, neighbours: &Neighbours) -> Result<BTreeSet<String>, Error> {
        let mut doubts = BTreeSet::new();
        let mut namesakes: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (&position, name) in &self.names {
            namesakes.entry(&name.text).or_default().push(position);
        }
        for member in self.members.values() {
            let position = member.subject.position;
            let loaded = self.way_to(member, neighbours, &mut doubts)?;
            let own = self.levels.needs(position);
            let covers = |other: &&usize| {
                let its = self.levels.needs(**other);
                its.len() > own.len()
                    && own.iter().all(|need| its.contains(need))
                    && its.iter().all(|need| loaded.contains(&need))
            };
            let name = self.names[&position].text.as_str();
            if let Some(other) = namesakes[name].iter().find(covers) {
                let other = &self.members[other];
                let reason = format!(
                    "{} has its name in {}, which is always searched first",
                    names::describe(other.subject),
                    other.folder.display()
                );
                let hint = "tell them apart with `suffixes`, `projections` or `hash_length`";
                return Err(self.unreachable(member, reason, hint.into()));
            }
        }
        Ok(doubts)
    }

    /// All that must be loaded before a member appears.
    fn way_to(
        &self,
        member: &Member<'_>,
        neighbours: &Neighbours,
        doubts: &mut BTreeSet<String>,
    ) -> Result<Vec<&Need>, Error> {
        let mut loaded: Vec<&Need> = Vec::new();
        let mut waiting = vec![member.subject];
        while let Some(needy) = waiting.pop() {
            for need in self.levels.needs(needy.position) {
                match loaded.iter().find(|other| other.family == need.family) {
                    Some(other) if *other == need => continue,
                    Some(other) => {
                        let reason = format!(
                            "it needs {}, and {} appears only with {}",
                            other.folder,
                            needy.node(),
                            need.folder
                        );
                        let hint = format!(
                            "build both with the same {}, or list {} under `core_specs`",
                            need.family,
                            needy.node().name
                        );
                        return Err(self.unreachable(member, reason, hint));
                    }
                    None => loaded.push(need),
                }
                let opener = needy.at(self.levels.opener(need));
                if self.members.contains_key(&opener.position) || neighbours.meet(&need.folder) {
                    waiting.push(opener);
                } else if opener.node().external.is_some() {
                    doubts.insert(format!(
                        "{} has no {} module, so one of the site's must put its level {} on MODULEPATH",
                        opener.node(),
                        self.tree.system,
                        need.folder
                    ));
                } else {
                    let reason = format!("it needs {}, which is excluded", opener.node());
                    let hint = format!("list {} under `include`", opener.node().name);
                    return Err(self.unreachable(member, reason, hint));
                }
            }
        }
        Ok(loaded)
    }

    fn unreachable(&self, member: &Member<'_>, reason: String, hint: String) -> Error {
        Error::Unreachable {
            system: self.tree.system,
            name: self.names[&member.subject.position].text.clone(),
            package: names::describe(member.subject),
            reason,
            hint,
        }
    }
}
