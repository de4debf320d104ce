//! Random repositories, against a search of every assignment.

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use crate::{
    exhaustive::{self, PACKAGES},
    world::{World, spec},
};

const ATTRIBUTES: &[&str] = &[
    "", "", "", "@1", "@2", "@2:", "@:2", "@1,3", "+x", "~x", "+x", "k=m", "k=n", "@3+x",
];
const NAMES: &[&str] = &["a", "b", "b", "p", "q", "v", "v"];

fn named() -> impl Strategy<Value = String> {
    (select(NAMES), select(ATTRIBUTES)).prop_map(|(name, attribute)| match name {
        "v" => name.to_owned(),
        _ => format!("{name} {attribute}"),
    })
}

/// A dependency's condition names no other, which the exhaustive search could not order.
fn directive() -> impl Strategy<Value = String> {
    let attribute = || select(ATTRIBUTES);
    let subject = || prop_oneof![3 => attribute().prop_map(str::to_owned), 1 => named().prop_map(|name| format!("^{name}"))];
    prop_oneof![
        5 => (select(&["links", "builds"][..]), named(), attribute()).prop_map(|(kind, spec, when)| format!("{kind} {spec} when * {when}")),
        2 => (subject(), select(&ATTRIBUTES[3..])).prop_map(|(spec, when)| format!("conflicts * {spec} when {when}")),
        1 => (select(&["requires", "one_of"][..]), subject(), subject(), attribute())
            .prop_map(|(kind, first, second, when)| format!("{kind} * {first} | * {second} when * {when}")),
    ]
}

fn recipe(name: &'static str) -> impl Strategy<Value = String> {
    let versions = select(&["3 2 1", "3 2 1", "2 1", "3 2! 1", "3 2* 1"][..]);
    let variants = select(
        &[
            "variant +x",
            "variant ~x",
            "variant ~x when @2:",
            "variant k=m of m n?@:2",
            "variant +x\nvariant ~x when @1",
        ][..],
    );
    (
        versions,
        variants,
        select(&["", "", "@2:", "+x"][..]),
        vec(directive(), 0..4),
    )
        .prop_map(move |(versions, variants, when, directives)| {
            let provides = if name >= "p" {
                format!("provides v when * {when}")
            } else {
                String::new()
            };
            format!(
                "{name}:\nversions {versions}\n{variants}\n{provides}\n{}\n",
                directives.join("\n")
            )
        })
}

fn repository() -> impl Strategy<Value = String> {
    PACKAGES.map(recipe).prop_map(|recipes| recipes.concat())
}

fn request() -> impl Strategy<Value = String> {
    let dependency =
        prop_oneof![2 => Just(String::new()), 1 => named().prop_map(|name| format!("^{name}"))];
    (select(ATTRIBUTES), dependency)
        .prop_map(|(attribute, dependency)| format!("a {attribute} {dependency}"))
}

/// Earlier requests for any package, and whether each was installed or only cached.
fn supplied() -> impl Strategy<Value = Vec<(String, bool)>> {
    let request = (select(&PACKAGES[..]), select(ATTRIBUTES))
        .prop_map(|(name, attribute)| format!("{name} {attribute}"));
    vec((request, any::<bool>()), 1..4)
}

/// An order of providers, and whether deprecated versions may be built.
fn settings() -> impl Strategy<Value = (&'static str, bool)> {
    (select(&["", "p q", "q p", "q"][..]), any::<bool>())
}

/// The solver must refuse exactly when no graph is valid, and otherwise find one of the least cost.
fn assert_optimal(world: &World, request: &str) -> Result<(), TestCaseError> {
    let best = exhaustive::least_cost(world, &spec(request));
    match world.graph(request) {
        Err(refusal) => {
            prop_assert_eq!(best, None, "{}", refusal);
            prop_assert!(!refusal.reasons.is_empty());
        }
        Ok(graph) => {
            let cost = exhaustive::cost(world, &spec(request), &graph);
            prop_assert_eq!(Some(cost), best, "{}", world.describe(&graph));
        }
    }
    Ok(())
}

fn world_with(recipes: &str, (providers, allow_deprecated): (&str, bool)) -> World {
    let mut world = World::new(recipes);
    let providers = providers.split_whitespace().map(spec).collect();
    world.policy.providers.insert("v".into(), providers);
    world.policy.allow_deprecated = allow_deprecated;
    world
}

fn config() -> Config {
    let cases = std::env::var("PROPTEST_CASES")
        .ok()
        .and_then(|cases| cases.parse().ok())
        .unwrap_or(150);
    Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_answer_has_the_least_cost(recipes in repository(), settings in settings(), request in request()) {
        assert_optimal(&world_with(&recipes, settings), &request)?;
    }

    #[test]
    fn the_answer_has_the_least_cost_with_builds_to_reuse(recipes in repository(), settings in settings(), supplied in supplied(), request in request()) {
        let mut world = world_with(&recipes, settings);
        let empty = world.clone();
        for (earlier, installed) in supplied {
            if empty.graph(&earlier).is_ok() {
                world.supply(&earlier, installed);
            }
        }
        assert_optimal(&world, &request)?;
    }

    #[test]
    fn the_suggested_request_solves(recipes in repository(), request in request()) {
        let world = World::new(&recipes);
        if let Some(nearest) = world.graph(&request).err().and_then(|refusal| refusal.nearest) {
            prop_assert!(world.graph(&nearest[0].to_string()).is_ok());
        }
    }

    #[test]
    fn what_is_installed_changes_no_verdict_and_is_not_built_again(recipes in repository(), first in request(), second in request()) {
        let mut world = World::new(&recipes);
        let verdict = world.graph(&second).is_ok();
        if world.graph(&first).is_ok() {
            world.install(&first);
            prop_assert!(world.graph(&first).unwrap().nodes.iter().all(|vertex| vertex.hash.is_some()));
            prop_assert_eq!(world.graph(&second).is_ok(), verdict);
        }
    }

    #[test]
    fn allowing_duplicates_loses_no_answer(recipes in repository(), request in request()) {
        let mut world = World::new(&recipes.replace("versions", "tool\nversions"));
        let alone = world.graph(&request).is_ok();
        world.policy.duplicates = PACKAGES.map(|name| (name.into(), 2)).into();
        prop_assert!(world.graph(&request).is_ok() || !alone);
    }
}
